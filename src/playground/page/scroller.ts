import { button, div, icon } from './dom.js';
import { Saved } from './saved.js';

/** The message at the top of the view, and how far below the view's edge it starts. */
interface Anchor {
  id: string;
  offset: number;
}

const NEAR_FOOT_PX = 8;
/** By channel. A reader with no anchor follows the newest message. */
const anchors = new Saved<Anchor>('anchor');

/** Keeps the reader's place in a channel, whatever grows, shrinks, or is hidden and shown again. */
export class Scroller {
  readonly element: HTMLElement;
  private readonly viewport: HTMLElement;
  private readonly hint = button('button primary newer', () => this.follow(), 'New messages', icon('down'));
  /** Where the page itself last scrolled to. Any other position is the reader's doing. */
  private placedAt = 0;

  /** `content` holds an `article` with a `data-id` for each message. `onMove` hears of each move of the reader. */
  constructor(
    private readonly channelId: string,
    private readonly content: HTMLElement,
    private readonly onMove: () => void,
  ) {
    this.viewport = div('scroller', content);
    this.element = div('history', this.viewport, this.hint);
    this.viewport.onscroll = () => {
      this.notePlace();
      onMove();
    };
    const observer = new ResizeObserver(() => this.restorePlace());
    observer.observe(content);
    observer.observe(this.viewport);
  }

  /** Whether the newest message is on the screen. */
  get showsNewest(): boolean {
    return this.isShown && !anchors.get(this.channelId);
  }

  showHint(isShown: boolean): void {
    this.hint.hidden = !isShown;
  }

  /** Goes to the newest message, and stays with it. */
  follow(): void {
    anchors.set(this.channelId, undefined);
    this.restorePlace();
    this.onMove();
  }

  /** Call before the page changes. */
  notePlace(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.viewport;
    if (!this.isShown || scrollTop === this.placedAt) return;
    this.placedAt = scrollTop;
    const isAtFoot = scrollHeight - scrollTop - clientHeight < NEAR_FOOT_PX;
    const top = isAtFoot ? undefined : this.articles().find((each) => this.offsetOf(each) + each.offsetHeight > 0);
    anchors.set(this.channelId, top && { id: top.dataset.id ?? '', offset: this.offsetOf(top) });
  }

  /** Call after the page has changed. */
  restorePlace(): void {
    if (!this.isShown) return;
    const anchor = anchors.get(this.channelId);
    const drift = this.driftFrom(anchor);
    // Even a move of no distance would end a scroll that is under way.
    if (Math.abs(drift) >= 1) this.viewport.scrollTop += drift;
    this.placedAt = this.viewport.scrollTop;
    // The messages may have shrunk, or the view grown, until there is nothing left to scroll to.
    if (anchor && this.viewport.scrollHeight === this.viewport.clientHeight) this.follow();
  }

  /** How far the view has to move to be back in place. An empty channel stays at its welcome. */
  private driftFrom(anchor: Anchor | undefined): number {
    const { scrollTop, scrollHeight, clientHeight } = this.viewport;
    const articles = this.articles();
    if (!anchor) return articles.length > 0 ? scrollHeight - clientHeight - scrollTop : 0;
    const article = articles.find(({ dataset }) => dataset.id === anchor.id);
    return article ? this.offsetOf(article) - anchor.offset : 0;
  }

  private get isShown(): boolean {
    return this.viewport.clientHeight > 0;
  }

  private articles(): HTMLElement[] {
    return Array.from(this.content.querySelectorAll('article'));
  }

  private offsetOf(article: HTMLElement): number {
    return article.getBoundingClientRect().top - this.viewport.getBoundingClientRect().top;
  }
}
