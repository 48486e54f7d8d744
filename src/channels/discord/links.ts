const LINK =
  /https?:\/\/(?:(?:www|ptb|canary)\.)?discord(?:app)?\.com\/channels\/(?:\d{1,20}|@me)\/(\d{1,20})(?:\/(\d{1,20}))?/g;

/** The links to messages in a text, each once. */
export const messageLinksIn = (text: string): string[] => [
  ...new Set([...text.matchAll(LINK)].filter(([, , messageId]) => messageId).map(([link]) => link)),
];

/** The ids in a link, a mention or a bare id. Nothing for a name. */
export function idsIn(reference: string): { channelId: string; messageId?: string } | undefined {
  const [, channelId, messageId] = [...reference.matchAll(LINK)][0] ?? /^(?:<#|#)?(\d{15,20})>?$/.exec(reference) ?? [];
  return channelId ? { channelId, messageId } : undefined;
}
