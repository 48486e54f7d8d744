import { CommandForm } from './command-form.js';
import { button, div, fill, h, icon, iconButton, type Page, span } from './dom.js';
import { Suggestions } from './suggestions.js';
import type { Action, ChannelView, CommandView, MessageView } from './view.js';

function encode(file: File): Promise<{ name: string; type: string; base64: string }> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(reader.error);
    reader.onload = () =>
      resolve({ name: file.name, type: file.type, base64: (reader.result as string).split(',')[1] ?? '' });
    reader.readAsDataURL(file);
  });
}

/** Where messages and commands are typed, for one channel. */
export class Composer {
  readonly element = h('form', 'composer');
  private readonly suggestions = new Suggestions();
  private readonly notes = div('notes');
  private readonly box = div('box');
  private readonly text = h('textarea', '', { rows: 1, ariaLabel: 'Message' });
  private readonly picker = h('input', '', { type: 'file', multiple: true, hidden: true });
  private command?: CommandForm;
  private replyTo?: MessageView;
  private files: File[] = [];
  private mentions: boolean;
  private sending = false;

  constructor(
    private readonly page: Page,
    private readonly channel: ChannelView,
  ) {
    this.mentions = channel.kind === 'text';
    this.text.placeholder = channel.kind === 'thread' ? 'Follow up, or type /' : 'Message, or type /';
    this.text.oninput = () => this.suggest();
    this.picker.onchange = () => {
      this.files.push(...(this.picker.files ?? []));
      this.picker.value = '';
      this.draw();
    };
    this.element.onkeydown = (event) => this.press(event);
    this.element.addEventListener('focusout', () => this.suggestions.show([]));
    this.element.onsubmit = (event) => {
      event.preventDefault();
      void this.send();
    };
    fill(this.element, this.suggestions.element, this.notes, this.box, this.picker);
    this.draw();
  }

  reply(message: MessageView): void {
    this.change(() => (this.replyTo = message));
  }

  say(text: string): void {
    this.text.value = text;
    this.element.requestSubmit();
  }

  private change(apply: () => unknown): void {
    apply();
    this.draw();
    this.text.focus();
  }

  private draw(): void {
    const note = (text: string, remove: () => unknown): HTMLElement =>
      span(
        'note',
        text,
        iconButton('close', `Remove: ${text}`, () => this.change(remove)),
      );
    fill(
      this.notes,
      this.replyTo && note(`Replying to ${this.replyTo.author.name}`, () => (this.replyTo = undefined)),
      ...this.files.map((file, index) => note(file.name, () => this.files.splice(index, 1))),
    );
    const send = h('button', 'icon send', { ariaLabel: 'Send', title: 'Send' }, icon('send'));
    if (this.command) {
      const cancel = iconButton('close', 'Cancel the command', () => this.change(() => (this.command = undefined)));
      return fill(this.box, cancel, this.command.element, send);
    }
    const mention = button(
      'mention-switch',
      () => this.change(() => (this.mentions = !this.mentions)),
      `@${this.page.view.botName}`,
    );
    Object.assign(mention, { ariaPressed: String(this.mentions), title: 'Whether the message mentions the bot' });
    const attach = iconButton('plus', 'Attach files', () => this.picker.click());
    fill(this.box, attach, this.channel.kind !== 'dm' && mention, this.text, send);
  }

  private suggest(): void {
    const typed = this.text.value.startsWith('/') ? this.text.value.slice(1) : undefined;
    const commands = typed === undefined ? [] : this.page.view.commands;
    const complete = commands.find(({ words }) => typed?.startsWith(`${words} `));
    if (complete) return this.begin(complete, typed?.slice(complete.words.length + 1));
    const wanted = typed?.toLowerCase() ?? '';
    const entries = commands
      .filter(({ words }) => words.includes(wanted))
      .sort((a, b) => Number(b.words.startsWith(wanted)) - Number(a.words.startsWith(wanted)))
      .map((each) => ({ label: `/${each.words}`, detail: each.description, pick: () => this.begin(each) }));
    this.suggestions.show(entries, 0);
  }

  private begin(command: CommandView, rest = ''): void {
    this.text.value = '';
    this.suggestions.show([]);
    this.command = new CommandForm(this.page, this.channel.id, command, this.suggestions);
    this.draw();
    this.command.begin(rest);
  }

  private press(event: KeyboardEvent): void {
    if (event.isComposing || event.target instanceof HTMLButtonElement) return;
    if (this.suggestions.takes(event)) return event.preventDefault();
    if (event.key === 'Escape') this.change(() => (this.command = this.replyTo = undefined));
    if (event.key !== 'Enter' || event.shiftKey) return;
    event.preventDefault();
    this.element.requestSubmit();
  }

  private async message(): Promise<Action> {
    const mention = `@${this.page.view.botName}`;
    const typed = this.text.value.trim();
    const text = this.mentions && !typed.includes(mention) ? `${mention} ${typed}` : typed;
    const files = await Promise.all(this.files.map(encode));
    return { kind: 'say', channelId: this.channel.id, text, replyTo: this.replyTo?.id, files };
  }

  private async send(): Promise<void> {
    const { command } = this;
    const typed = this.text.value;
    if (this.sending || (!command && !typed.trim() && this.files.length === 0)) return;
    this.sending = true;
    try {
      const { error } = await this.page.act(command?.action() ?? (await this.message()));
      if (error) return;
      this.change(() => {
        // Whatever was typed in the meantime stays.
        this.text.value = this.text.value.replace(typed, '');
        this.command = this.replyTo = undefined;
        this.files = [];
      });
    } finally {
      this.sending = false;
    }
  }
}
