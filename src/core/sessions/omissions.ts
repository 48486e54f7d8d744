import type { Entry } from '../../infra/store/records.js';

const NO_WORDS = "[Left out: the model's provider refused this.]";
const NO_IMAGES = "\n[You can't see the image that came with this: your provider refused it. Say so if it matters.]";

function without(entry: Entry, parts: Set<string>): Entry[] {
  if (parts.has('all')) return [];
  if (entry.type === 'assistant') return parts.has('words') ? [] : [entry];
  if (entry.type === 'cut' || entry.type === 'omit') return [entry];
  if (parts.has('words')) return [{ ...entry, text: NO_WORDS, ...('images' in entry && { images: undefined }) }];
  const hidesImages = parts.has('images') && entry.type !== 'summary';
  return [hidesImages ? { ...entry, text: entry.text + NO_IMAGES, images: undefined } : entry];
}

/** A transcript as a model may see it, with its `omit` entries applied. */
export function applyOmissions(entries: Entry[]): Entry[] {
  const omitted = new Map<number, Set<string>>();
  for (const entry of entries) {
    if (entry.type !== 'omit') continue;
    for (const seq of entry.seqs) {
      const parts = omitted.get(seq) ?? new Set();
      if (entry.part === 'none') parts.delete('all');
      else parts.add(entry.part);
      omitted.set(seq, parts);
    }
  }
  if (omitted.size === 0) return entries;
  return entries.flatMap((entry) => without(entry, omitted.get(entry.seq) ?? new Set()));
}
