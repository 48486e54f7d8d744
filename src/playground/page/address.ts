// Who and where you are is in the address, so that Reload, Back and a copied link all lead there.
import type { ChannelView, Persona } from './view.js';

export interface Address {
  persona: Persona;
  /** See `placeOf`. Empty for the first channel. */
  place: string;
}

const PERSONAS: Persona[] = ['operator', 'member', 'moderator'];

/** Each person has a DM of their own. They share one name, so that whoever you become, you stay in the DM. */
export const placeOf = ({ kind, id }: ChannelView): string => (kind === 'dm' ? 'dm' : id);

export function currentAddress(): Address {
  const query = new URLSearchParams(location.search);
  return { persona: PERSONAS.find((each) => each === query.get('as')) ?? 'operator', place: query.get('in') ?? '' };
}

export function pushAddress({ persona, place }: Address): void {
  const current = currentAddress();
  if (current.persona === persona && current.place === place) return;
  history.pushState(null, '', `?${new URLSearchParams({ as: persona, ...(place && { in: place }) })}`);
}
