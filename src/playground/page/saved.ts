/** Values by key that outlast a reload, for as long as the tab is open. */
export class Saved<Value> {
  /** Storage may be full or switched off. A value is then kept here alone, until the next reload. */
  private readonly known = new Map<string, Value | undefined>();

  constructor(private readonly name: string) {}

  get(key: string): Value | undefined {
    try {
      if (!this.known.has(key))
        this.known.set(key, JSON.parse(sessionStorage.getItem(`${this.name} ${key}`) ?? 'null'));
    } catch {
      // Nothing was saved.
    }
    return this.known.get(key) ?? undefined;
  }

  set(key: string, value: Value | undefined): void {
    this.known.set(key, value);
    try {
      sessionStorage.setItem(`${this.name} ${key}`, JSON.stringify(value ?? null));
    } catch {
      // See `known`.
    }
  }
}
