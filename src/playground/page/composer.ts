import { CommandForm } from './command-form.js';
import { button, div, fill, h, icon, iconButton, span } from './dom.js';
import type { Page } from './page.js';
import { Saved } from './saved.js';
import { Suggestions } from './suggestions.js';
import type { Action, ChannelView, CommandView, Draft, MessageView, Outcome, Upload } from './view.js';

interface SavedDraft extends Draft {
  mentionsBot: boolean;
  files: Upload[];
  replyTo?: { id: string; name: string };
}

/** By channel. */
const drafts = new Saved<SavedDraft>('draft');

const startsWithCommand = (text: string, { words }: CommandView): boolean =>
  `${text.toLowerCase().replace(/\s+/g, ' ')} `.startsWith(`/${words} `);

const note = (text: string, remove: () => unknown): HTMLElement =>
  span('note', text, iconButton('close', `Remove: ${text}`, remove));

/** Where messages and commands are typed, for one channel. */
export class Composer {
  readonly element = h('form', 'composer');
  private readonly suggestions = new Suggestions();
  private readonly picker = h('input', '', { type: 'file', multiple: true, hidden: true });
  private readonly problem = h('div', 'problem', { role: 'alert' });
  private readonly notes = div('notes');
  private readonly fields = div('fields');
  private readonly text = h('textarea', '', { rows: 1, ariaLabel: 'Message' });
  private readonly mentionSwitch = button('mention-switch', () =>
    this.change({ mentionsBot: !this.draft.mentionsBot }),
  );
  private draft: SavedDraft;
  /** There while the text starts with a command. */
  private form?: CommandForm;
  private isSending = false;
  private uploading: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly page: Page,
    private readonly channel: ChannelView,
    private readonly perform: (action: Action) => Promise<Outcome>,
  ) {
    this.draft = drafts.get(channel.id) ?? { text: '', edits: {}, files: [], mentionsBot: channel.kind === 'text' };
    this.mentionSwitch.textContent = this.mention;
    this.mentionSwitch.title = 'Whether the message mentions the bot';
    this.text.oninput = () => this.type(this.text.value);
    this.picker.onchange = () => {
      this.attach(this.picker.files);
      this.picker.value = '';
    };
    this.element.onpaste = (event) => void this.attach(event.clipboardData?.files);
    this.element.onkeydown = (event) => this.onKey(event);
    this.element.addEventListener('focusout', () => this.suggestions.show([]));
    this.element.onsubmit = (event) => {
      event.preventDefault();
      void this.send();
    };
    const attach = iconButton('plus', 'Attach files', () => this.picker.click());
    const send = h('button', 'icon send', { ariaLabel: 'Send', title: 'Send' }, icon('send'));
    const box = div('box', attach, this.mentionSwitch, this.text, this.fields, send);
    fill(this.element, this.suggestions.element, this.problem, this.notes, box, this.picker);
    this.update({});
  }

  reply({ id, author }: MessageView): void {
    this.change({ replyTo: { id, name: author.name } });
  }

  /** Files go to the server at once, so that the draft need only hold their names. Says whether there were any. */
  attach(files: FileList | null | undefined): boolean {
    if (!files?.length) return false;
    this.uploading = Promise.all([this.uploading, ...Array.from(files, (file) => this.upload(file))]);
    return true;
  }

  /** Sends words to the bot, whatever the mention switch says, and leaves the draft alone. */
  async sayToBot(words: string): Promise<void> {
    const text = this.channel.kind === 'dm' ? words : `${this.mention} ${words}`;
    const { error } = await this.perform({ kind: 'say', channelId: this.channel.id, text, files: [] });
    this.problem.textContent = error ?? '';
  }

  /** Puts back something that was sent, but never over another draft. */
  restore({ text, edits }: Draft): void {
    if (!this.draft.text.trim()) this.change({ text, edits: { ...edits } });
    else this.problem.textContent = 'Send or clear what is in the box first.';
  }

  private get mention(): string {
    return `@${this.page.view.botName}`;
  }

  private async upload(file: File): Promise<void> {
    const upload = { id: crypto.randomUUID(), name: file.name };
    this.change({ files: [...this.draft.files, upload] });
    const { error } = await this.page.upload(upload.id, file);
    if (!error) return;
    this.detach([upload]);
    this.problem.textContent = `${file.name} was not attached. ${error}`;
  }

  private detach(files: Upload[]): void {
    this.update({ files: this.draft.files.filter((file) => !files.includes(file)) });
  }

  private change(changes: Partial<SavedDraft>): void {
    this.update(changes);
    this.text.focus();
  }

  private update(changes: Partial<SavedDraft>): void {
    this.draft = { ...this.draft, ...changes };
    drafts.set(this.channel.id, this.draft);
    this.problem.textContent = '';
    if (this.text.value !== this.draft.text) this.text.value = this.draft.text;
    this.updateForm();
    this.draw();
  }

  private updateForm(): void {
    const { page, channel, suggestions } = this;
    const { text, edits } = this.draft;
    const command = page.view.commands.find((each) => startsWithCommand(text, each));
    this.form?.stopSuggesting();
    if (command?.words !== this.form?.command.words || edits !== this.form?.edits) {
      const parts = { page, channelId: channel.id, suggestions, onEdit: () => this.update({}) };
      this.form = command && new CommandForm(parts, command, edits);
      fill(this.fields, Boolean(command?.options.length) && this.form?.element);
    }
    void this.form?.read(text);
  }

  private draw(): void {
    const { replyTo, mentionsBot, files } = this.draft;
    const { kind } = this.channel;
    fill(
      this.notes,
      replyTo && note(`Replying to ${replyTo.name}`, () => this.change({ replyTo: undefined })),
      ...files.map((file) => note(file.name, () => this.detach([file]))),
      this.form && files.length > 0 && div('muted', 'A command takes no files. They stay here for your next message.'),
    );
    this.mentionSwitch.hidden = kind === 'dm' || Boolean(this.form);
    this.mentionSwitch.ariaPressed = String(mentionsBot);
    this.text.placeholder = kind === 'thread' ? 'Follow up, or type /' : 'Message, or type /';
    if (kind === 'text' && !mentionsBot) this.text.placeholder = 'Not for the bot';
  }

  private type(text: string): void {
    // What was put in the fields outlasts a slip in the command's name, but not an emptied box.
    this.update(text ? { text } : { text, edits: {} });
    const wanted = text.slice(1).toLowerCase();
    const commands = text.startsWith('/') && !this.form ? this.page.view.commands : [];
    const entries = commands
      .filter(({ words }) => words.includes(wanted))
      .sort((a, b) => Number(b.words.startsWith(wanted)) - Number(a.words.startsWith(wanted)))
      .map(({ words, description }) => ({
        label: `/${words}`,
        detail: description,
        pick: () => this.type(`/${words} `),
      }));
    this.suggestions.show(entries, 0);
    if (wanted === `${this.form?.command.words} `) this.form?.suggestFirst();
  }

  private onKey(event: KeyboardEvent): void {
    if (event.isComposing || event.target instanceof HTMLButtonElement) return;
    if (this.suggestions.takes(event)) return event.preventDefault();
    if (event.key === 'Escape') this.change({ replyTo: undefined });
    if (event.key !== 'Enter' || event.shiftKey) return;
    event.preventDefault();
    this.element.requestSubmit();
  }

  private async send(): Promise<void> {
    const { form, draft } = this;
    if (this.isSending || (!draft.text.trim() && draft.files.length === 0)) return;
    this.isSending = true;
    form?.stopSuggesting();
    this.suggestions.show([]);
    const { error, field } = await (form ? this.sendCommand(form, draft) : this.sendMessage(draft));
    this.isSending = false;
    if (error) {
      this.problem.textContent = error;
      // Suggestions would cover the problem, which names what works.
      form?.focus(field);
      form?.stopSuggesting();
      this.suggestions.show([]);
      return;
    }
    const hadFocus = this.element.contains(document.activeElement);
    // Whatever was typed in the meantime stays.
    this.update({ text: this.draft.text.replace(draft.text, ''), edits: {}, replyTo: form && this.draft.replyTo });
    if (hadFocus) this.text.focus();
  }

  private async sendCommand(form: CommandForm, { text, edits }: Draft): Promise<Outcome> {
    const read = await form.read(text);
    if (read.error) return read;
    const { words } = form.command;
    const values = form.values(read.values);
    return this.perform({ kind: 'command', channelId: this.channel.id, words, values, draft: { text, edits } });
  }

  private async sendMessage({ text: typed, mentionsBot, replyTo, files }: SavedDraft): Promise<Outcome> {
    const lacksMention = mentionsBot && !typed.toLowerCase().includes(this.mention.toLowerCase());
    const text = lacksMention ? `${this.mention} ${typed.trim()}` : typed.trim();
    await this.uploading;
    const outcome = await this.perform({ kind: 'say', channelId: this.channel.id, text, replyTo: replyTo?.id, files });
    if (!outcome.error) this.detach(files);
    return outcome;
  }
}
