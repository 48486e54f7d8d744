// Tells formats apart by content, since names and media types are often wrong.
import { Refusal } from '../../base/errors.js';
import type { Format } from './types.js';

const PDF = /^(\xef\xbb\xbf)?\s*%PDF-\d/;
const ZIP = 'PK\x03\x04';
/** The container of Office 97-2003 files, and of newer ones that have a password. */
const COMPOUND_FILE = '\xd0\xcf\x11\xe0';

export const HAS_PASSWORD = 'it is protected by a password. Save a copy without one';

const startOf = (bytes: Buffer): string => bytes.toString('latin1', 0, 1024);

/** Whether a file that starts like this may be a document, which can only be read whole. */
export function mayBeDocument(start: Buffer): boolean {
  const text = startOf(start);
  return PDF.test(text) || text.startsWith(ZIP) || text.startsWith(COMPOUND_FILE);
}

/** Nothing if it is no document. Throws a `Refusal` for one that no parser here can open. */
export function formatOf(bytes: Buffer): Format | undefined {
  const start = startOf(bytes);
  if (PDF.test(start)) return 'pdf';
  if (start.startsWith(ZIP)) return formatOfZip(bytes, start);
  if (!start.startsWith(COMPOUND_FILE)) return undefined;
  const holds = (stream: string): boolean => bytes.includes(stream, 0, 'utf16le');
  if (holds('EncryptedPackage')) throw new Refusal(HAS_PASSWORD);
  if (['WordDocument', 'Workbook', 'PowerPoint Document'].some(holds)) {
    throw new Refusal('it is in the format of Office 97-2003. Save it as .docx, .xlsx or PDF');
  }
  return undefined;
}

function formatOfZip(bytes: Buffer, start: string): Format | undefined {
  if (start.includes('application/vnd.oasis.opendocument')) {
    throw new Refusal('it is an OpenDocument file. Save it as .docx, .xlsx or PDF');
  }
  // One document may embed another. An archive lists its own files at its very end, so the last name decides.
  const word = bytes.lastIndexOf('word/document');
  const excel = bytes.lastIndexOf('xl/workbook');
  const slides = bytes.lastIndexOf('ppt/presentation');
  if (slides > Math.max(word, excel)) throw new Refusal('it is a PowerPoint file. Save it as PDF');
  if (word === excel) return undefined;
  return word > excel ? 'word' : 'excel';
}
