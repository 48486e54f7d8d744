import { button, div, h, showDialog } from './dom.js';
import { Saved } from './saved.js';
import type { Action, ModalView, Outcome } from './view.js';

/** What was typed into a form and not sent, by its custom id. It is there when the form is opened again. */
const drafts = new Saved<Record<string, string>>('form');

export function showModal(modal: ModalView, perform: (action: Action) => Promise<Outcome>): void {
  const { id, customId, title } = modal;
  const fields = modal.inputs.map(({ id: name, label, long, value, placeholder, required }) => {
    const properties = { name, value: drafts.get(customId)?.[name] ?? value, placeholder, required };
    return { label, input: long ? h('textarea', '', { ...properties, rows: 4 }) : h('input', '', properties) };
  });
  const values = (): Record<string, string> => Object.fromEntries(fields.map(({ input }) => [input.name, input.value]));
  const problem = h('div', 'problem', { role: 'alert' });
  const submitButton = h('button', 'button primary', {}, 'Submit');

  async function submit(): Promise<void> {
    submitButton.disabled = true;
    const { error } = await perform({ kind: 'submit', modalId: id, values: values() });
    submitButton.disabled = false;
    problem.textContent = error ?? '';
    if (error) return;
    drafts.set(customId, undefined);
    dialog.close();
  }

  const form = h(
    'form',
    '',
    { oninput: () => drafts.set(customId, values()) },
    h('h2', '', {}, title),
    ...fields.map(({ label, input }) => h('label', '', {}, label, input)),
    problem,
    div(
      'row',
      button('button', () => dialog.close(), 'Cancel'),
      submitButton,
    ),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    void submit();
  };
  const dialog = showDialog('', title, form);
}
