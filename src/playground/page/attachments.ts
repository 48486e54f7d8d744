import { h } from './dom.js';
import type { Upload } from './view.js';

function encode(file: File): Promise<Upload> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} can't be read. Remove it, and attach it again.`));
    reader.onload = () =>
      resolve({ name: file.name, type: file.type, base64: (reader.result as string).split(',')[1] ?? '' });
    reader.readAsDataURL(file);
  });
}

/** The files that wait for the next message. */
export class Attachments {
  readonly picker = h('input', '', { type: 'file', multiple: true, hidden: true });
  files: File[] = [];

  constructor(private readonly onChange: () => void) {
    this.picker.onchange = () => {
      this.add(this.picker.files);
      this.picker.value = '';
    };
    // Unlike text, files do not outlast a reload, so the browser asks first.
    addEventListener('beforeunload', (event) => this.files.length > 0 && event.preventDefault());
  }

  add(files: FileList | null | undefined): void {
    if (!files?.length) return;
    this.files = [...this.files, ...files];
    this.onChange();
  }

  remove(files: File[]): void {
    this.files = this.files.filter((file) => !files.includes(file));
    this.onChange();
  }

  uploads(): Promise<Upload[]> {
    return Promise.all(this.files.map(encode));
  }
}
