import type { Action, Outcome, Persona, View } from './view.js';

/** What each part of the page can see and do. */
export interface Page {
  readonly view: View;
  /** Never rejects: what went wrong is in the outcome, for the caller to show. */
  request(action: Action): Promise<Outcome>;
  /** Never rejects either. */
  upload(id: string, file: File): Promise<Outcome>;
  /** Shows a problem that belongs to no field. */
  showError(text: string): void;
  open(channelId: string): void;
  become(persona: Persona): void;
}
