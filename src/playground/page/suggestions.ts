import { button, fill, h, span } from './dom.js';

export interface Entry {
  label: string;
  detail?: string;
  pick(): void;
}

/** The list above the composer, driven by the arrow keys, Tab and Enter, or by a click. */
export class Suggestions {
  readonly element = h('div', 'suggestions', { role: 'listbox', ariaLabel: 'Suggestions', hidden: true });
  private entries: Entry[] = [];
  private active = -1;

  constructor() {
    // Keeps the focus in the field that the suggestions are for.
    this.element.onmousedown = (event) => event.preventDefault();
  }

  /** `active` is the entry that Enter picks. With -1, Enter is left to the field. */
  show(entries: Entry[], active = -1): void {
    this.entries = entries;
    this.active = active;
    this.element.hidden = entries.length === 0;
    const rows = entries.map((entry, index) => {
      const row = button('', () => entry.pick(), span('name', entry.label), span('muted', entry.detail));
      row.role = 'option';
      row.tabIndex = -1;
      row.ariaSelected = String(index === active);
      return row;
    });
    fill(this.element, ...rows);
    rows[active]?.scrollIntoView({ block: 'nearest' });
  }

  /** Whether the key was meant for the list. */
  takes({ key, shiftKey }: KeyboardEvent): boolean {
    const { entries, active } = this;
    if (entries.length === 0 || shiftKey) return false;
    if (key === 'ArrowDown') this.show(entries, (active + 1) % entries.length);
    else if (key === 'ArrowUp') this.show(entries, (active > 0 ? active : entries.length) - 1);
    else if (key === 'Escape') this.show([]);
    else if ((key === 'Enter' || key === 'Tab') && active >= 0) entries[active]?.pick();
    else return false;
    return true;
  }
}
