import { div, h, span } from './dom.js';
import type { Page } from './page.js';
import type { Suggestions } from './suggestions.js';
import type { CommandView, Draft, OptionView, Outcome } from './view.js';

interface Parts {
  page: Page;
  channelId: string;
  suggestions: Suggestions;
  /** Called when a field has been changed by hand. */
  onEdit: () => void;
}

interface Field {
  option: OptionView;
  input: HTMLTextAreaElement;
}

/** A field for each option of the command being typed. The typed line fills them, but not those changed by hand. */
export class CommandForm {
  readonly element: HTMLElement;
  private readonly fields: Field[];
  /** Count the requests to the server, so that the answer to an outdated one is dropped. */
  private readings = 0;
  private lookups = 0;

  constructor(
    private readonly parts: Parts,
    readonly command: CommandView,
    readonly edits: Draft['edits'],
  ) {
    this.fields = command.options.map((option) => {
      const { name, description } = option;
      const value = edits[name]?.name ?? '';
      const input = h('textarea', '', { name, value, rows: 1, placeholder: description, title: description });
      const field = { option, input };
      input.onfocus = () => void this.suggest(field);
      input.oninput = () => {
        this.edit(field, input.value);
        void this.suggest(field);
      };
      return field;
    });
    const labels = this.fields.map(({ option, input }) =>
      h('label', option.required ? 'option required' : 'option', {}, span('', option.name), input),
    );
    this.element = div('command', ...labels);
  }

  /** Has the bot's own parser spread the line over the fields. */
  async read(line: string): Promise<Outcome> {
    const reading = ++this.readings;
    const outcome = await this.parts.page.request({ kind: 'parse', line });
    if (reading === this.readings && outcome.values) {
      for (const { input } of this.fields) if (!this.edits[input.name]) input.value = outcome.values[input.name] ?? '';
    }
    return outcome;
  }

  /** What to send, given what the line says. */
  values(fromLine: Record<string, string> = {}): Record<string, string> {
    return Object.fromEntries(
      this.fields.map(({ option: { name } }) => [name, (this.edits[name]?.value ?? fromLine[name] ?? '').trim()]),
    );
  }

  focus(name: string | undefined): void {
    this.fields.find(({ option }) => option.name === name)?.input.focus();
  }

  /** Offers what the first field takes, while the line has nothing after the command's name. */
  suggestFirst(): void {
    const [first] = this.fields;
    if (first && !this.edits[first.option.name]) void this.suggest(first, '');
  }

  /** Drops suggestions that are still on their way. */
  stopSuggesting(): void {
    this.lookups += 1;
  }

  /** A picked suggestion shows its name, and sends its value. */
  private edit({ input }: Field, name: string, value = name): void {
    if (input.value !== name) input.value = name;
    this.edits[input.name] = { name, value };
    this.parts.onEdit();
  }

  private async suggest(field: Field, typed = field.input.value): Promise<void> {
    const { page, channelId, suggestions } = this.parts;
    const { option } = field;
    const lookup = ++this.lookups;
    const focused = document.activeElement;
    suggestions.show([]);
    let choices = option.choices.filter(({ name }) => name.toLowerCase().includes(typed.toLowerCase()));
    if (option.autocomplete) {
      const { words } = this.command;
      choices = (await page.request({ kind: 'complete', channelId, words, option: option.name, typed })).choices ?? [];
    }
    if (lookup !== this.lookups || document.activeElement !== focused) return;
    const entries = choices.map(({ name, value }) => ({
      label: name,
      pick: (): void => {
        this.edit(field, name, value);
        suggestions.show([]);
        // The cursor goes on to what is still missing, so that the next words are not taken for this field's.
        const missing = this.fields.find((each) => each.option.required && !each.input.value);
        (missing ?? field).input.focus();
        if (missing) return;
        this.stopSuggesting();
        suggestions.show([]);
      },
    }));
    suggestions.show(entries, option.required && !typed ? 0 : -1);
  }
}
