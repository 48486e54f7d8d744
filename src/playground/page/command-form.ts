import { div, h, type Page, span } from './dom.js';
import type { Suggestions } from './suggestions.js';
import type { Action, CommandView, OptionView } from './view.js';

/** A slash command being filled in: one field for each option, with its suggestions. */
export class CommandForm {
  readonly element: HTMLElement;
  private readonly inputs: HTMLInputElement[];
  /** A picked suggestion shows its name, and sends its value. By option and name. */
  private readonly picked = new Map<string, string>();
  private asked = 0;

  constructor(
    private readonly page: Page,
    private readonly channelId: string,
    private readonly command: CommandView,
    private readonly suggestions: Suggestions,
  ) {
    this.inputs = command.options.map((option) => {
      const { name, required, description } = option;
      const input = h('input', '', {
        name,
        required,
        placeholder: description,
        title: description,
        autocomplete: 'off',
      });
      input.onfocus = input.oninput = () => void this.suggest(option, input);
      return input;
    });
    const fields = this.inputs.map((input) =>
      h('label', input.required ? 'option required' : 'option', {}, span('', input.name), input),
    );
    this.element = div('command', h('span', 'words', { tabIndex: -1 }, `/${command.words}`), ...fields);
  }

  /** Puts the cursor in the first field, after whatever was typed behind the command's name. */
  begin(text: string): void {
    const [first] = this.inputs;
    if (first) first.value = text;
    (first ?? this.element.querySelector('span'))?.focus();
  }

  action(focused?: string): Action {
    const values = Object.fromEntries(
      this.inputs.map(({ name, value }) => [name, this.picked.get(`${name} ${value}`) ?? value.trim()]),
    );
    return { kind: 'command', channelId: this.channelId, words: this.command.words, values, focused };
  }

  private async suggest(option: OptionView, input: HTMLInputElement): Promise<void> {
    const turn = ++this.asked;
    const typed = input.value.toLowerCase();
    this.suggestions.show([]);
    const choices = option.autocomplete
      ? ((await this.page.act(this.action(option.name))).choices ?? [])
      : option.choices.filter(({ name }) => name.toLowerCase().includes(typed));
    if (turn !== this.asked || document.activeElement !== input) return;
    const entries = choices.map(({ name, value }) => ({
      label: name,
      pick: (): void => {
        input.value = name;
        this.picked.set(`${option.name} ${name}`, value);
        this.suggestions.show([]);
      },
    }));
    this.suggestions.show(entries, option.required && !typed ? 0 : -1);
  }
}
