/** As base64 this is the 5 MB that the strictest provider takes. */
export const MAX_IMAGE_BYTES = 3_750_000;
/** Providers limit a request's bytes, so a model sees only this many at a time. */
export const MAX_IMAGES = 5;

const STARTS = {
  'image/png': /^89504e470d0a1a0a/,
  'image/jpeg': /^ffd8ff/,
  'image/gif': /^474946383[79]61/,
  'image/webp': /^52494646.{8}57454250/,
};

/** By content, since a provider refuses the whole request over an image that is not what it claims to be. */
export function imageTypeOf(data: Uint8Array): string | undefined {
  const start = Buffer.from(data.subarray(0, 12)).toString('hex');
  return Object.entries(STARTS).find(([, pattern]) => pattern.test(start))?.[0];
}
