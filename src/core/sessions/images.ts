import { hash } from 'node:crypto';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { Refusal } from '../../base/errors.js';
import { imageTypeOf } from '../../base/text/image.js';
import type { Image } from '../../infra/models/types.js';
import type { ImageFile, StoredImage } from '../../infra/store/records.js';
import { OWN_FOLDER, type Workspaces, type WorkspaceUser } from '../../infra/workspace/workspaces.js';

/** Providers scale a longer side down themselves. */
const LONGEST_SIDE = 1568;
const MAX_SCALED_BYTES = 600_000;
const MAX_PIXELS = 110_000_000;
const CACHED_BYTES = 8_000_000;

let collect: (() => void) | undefined;

/** Each photo's download and request leave some 25 MB of garbage, of which V8 would let several lots pile up. */
function collectGarbage(): void {
  if (!collect) {
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc') as () => void;
  }
  collect();
}

/** PNG and JPEG are what every provider takes. One that is small already is left as it is. */
async function scaled(data: Uint8Array): Promise<Image> {
  const { default: sharp } = await import('sharp');
  sharp.cache(false);
  sharp.concurrency(1);
  const source = sharp(data, { limitInputPixels: MAX_PIXELS });
  const { format, width, height, orientation = 1 } = await source.metadata();
  const isSmall = data.length <= MAX_SCALED_BYTES && Math.max(width, height) <= LONGEST_SIDE && orientation === 1;
  if (isSmall && (format === 'png' || format === 'jpeg')) return { mediaType: `image/${format}`, data };
  if (data.length > MAX_SCALED_BYTES) collectGarbage();
  for (let side = LONGEST_SIDE; ; side = Math.floor(side * 0.75)) {
    const fitted = source.clone().autoOrient().resize(side, side, { fit: 'inside', withoutEnlargement: true });
    // Optimised coding saves 4%, and takes buffers for the whole image that the allocator keeps.
    const jpeg = await fitted.flatten({ background: 'white' }).jpeg({ quality: 80, optimiseCoding: false }).toBuffer();
    if (jpeg.length <= MAX_SCALED_BYTES) return { mediaType: 'image/jpeg', data: jpeg };
  }
}

/** Keeps images as files, at the size that a model is sent, and loads only those that a request needs. */
export class Images {
  private readonly oneAtATime = pLimit(1);
  private readonly loaded = new LRUCache<string, Uint8Array>({
    maxSize: CACHED_BYTES,
    sizeCalculation: ({ length }) => length + 1,
  });

  constructor(private readonly parts: { workspaces: Workspaces }) {}

  /** `savedAs` names a file of the managed workspace that holds this data already. */
  async keep(
    user: WorkspaceUser,
    data: Uint8Array,
    { folder = `${OWN_FOLDER}/images`, savedAs }: { folder?: string; savedAs?: string } = {},
  ): Promise<ImageFile> {
    const image = imageTypeOf(data) && (await this.oneAtATime(() => scaled(data)).catch(() => undefined));
    if (!image) throw new Refusal(`the image is damaged, or has over ${MAX_PIXELS / 1e6} million pixels`);
    const sha256 = hash('sha256', image.data);
    const facts = { mediaType: image.mediaType, bytes: image.data.length, sha256 };
    if (savedAs && image.data === data) return { ...facts, path: savedAs };
    const path = `${folder}/${sha256.slice(0, 16)}.${image.mediaType.replace('image/', '')}`;
    await (await this.parts.workspaces.managed(user)).write(path, image.data);
    return { ...facts, path };
  }

  /** Nothing if the file has been changed or removed since. */
  async load(user: WorkspaceUser, image: StoredImage): Promise<Image | undefined> {
    const { mediaType } = image;
    if ('data' in image) return { mediaType, data: Buffer.from(image.data, 'base64') };
    let data = this.loaded.get(image.sha256);
    if (!data) {
      const workspace = await this.parts.workspaces.managed(user);
      data = await workspace.read(image.path, image.bytes).catch(() => undefined);
      if (!data || hash('sha256', data) !== image.sha256) return undefined;
      this.loaded.set(image.sha256, data);
    }
    return { mediaType, data };
  }
}
