// Speech to text: OpenAI's /audio/transcriptions, and Google's generateContent with a recording in it.
import { demand } from './wire.js';

export const TRANSCRIPTION_PATH = /\/audio\/transcriptions$|\/models\/([^/]+):generateContent$/;
/** OpenAI goes by the file's name. */
const AUDIO_FILE = /\.(flac|m4a|mp3|mp4|mpeg|mpga|oga|ogg|wav|webm)$/;
const BYTES_PER_SECOND = 4000;
const GOOGLE_TOKENS_PER_SECOND = 32;

export interface SeenRecording {
  api: 'openai-completions' | 'google-generative-ai';
  model: string;
  data: Buffer;
  /** Aborted when the client hangs up. */
  signal: AbortSignal;
}

interface GoogleBody {
  contents: { parts: { inlineData?: { mimeType: string; data: string } }[] }[];
}

/** Throws for what the real service would refuse. */
export async function readRecording(
  path: string,
  contentType: string | undefined,
  raw: Buffer,
): Promise<Omit<SeenRecording, 'signal'>> {
  const googleModel = TRANSCRIPTION_PATH.exec(path)?.[1];
  if (googleModel) {
    const { contents }: GoogleBody = JSON.parse(raw.toString());
    const [file] = contents.flatMap(({ parts }) => parts.flatMap((part) => part.inlineData ?? []));
    if (!file?.mimeType.startsWith('audio/')) throw new Error(`Unsupported MIME type: ${file?.mimeType}`);
    return { api: 'google-generative-ai', model: googleModel, data: Buffer.from(file.data, 'base64') };
  }
  const form = await new Response(raw, { headers: { 'content-type': contentType ?? '' } }).formData();
  const file = form.get('file');
  const model = form.get('model');
  if (!(file instanceof File) || typeof model !== 'string') throw new Error('file and model are required');
  demand(AUDIO_FILE.test(file.name), 'Invalid file format');
  demand(
    (form.get('response_format') ?? 'json') === 'json' || model.startsWith('whisper'),
    'Unsupported response_format',
  );
  return { api: 'openai-completions', model, data: Buffer.from(await file.arrayBuffer()) };
}

/** The body of the answer. A recording counts as long as it would be at Discord's bit rate. */
export function transcriptionOf({ api, data }: SeenRecording, text: string): object {
  const seconds = Math.ceil(data.length / BYTES_PER_SECOND);
  if (api === 'openai-completions') return { text, usage: { type: 'duration', seconds } };
  return {
    candidates: [{ content: { role: 'model', parts: [{ text }] }, finishReason: 'STOP' }],
    usageMetadata: {
      promptTokenCount: seconds * GOOGLE_TOKENS_PER_SECOND,
      candidatesTokenCount: Math.ceil(text.length / 4),
    },
  };
}
