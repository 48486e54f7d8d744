import { button, div, h, type Page } from './dom.js';
import type { ModalView } from './view.js';

export function showModal(page: Page, { id, title, inputs }: ModalView): void {
  const fields = inputs.map(({ id: name, label, long, value, placeholder, required }) => {
    const properties = { name, value, placeholder, required };
    return { label, input: long ? h('textarea', '', { ...properties, rows: 4 }) : h('input', '', properties) };
  });
  const problem = h('div', 'problem', { role: 'alert' });
  const dialog = h('dialog', '', { ariaLabel: title, onclose: () => dialog.remove() });
  const form = h(
    'form',
    '',
    {},
    h('h2', '', {}, title),
    ...fields.map(({ label, input }) => h('label', '', {}, label, input)),
    problem,
    div(
      'row',
      button('button', () => dialog.close(), 'Cancel'),
      h('button', 'button primary', {}, 'Submit'),
    ),
  );
  async function submit(): Promise<void> {
    const values = Object.fromEntries(fields.map(({ input }) => [input.name, input.value]));
    const { error } = await page.act({ kind: 'submit', modalId: id, values });
    if (error) problem.textContent = error;
    else dialog.close();
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    void submit();
  };
  dialog.append(form);
  document.body.appendChild(dialog).showModal();
}
