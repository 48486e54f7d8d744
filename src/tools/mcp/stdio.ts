import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { messageOf } from '../../base/errors.js';
import { type ProcessGroup, type ProcessOptions, startProcess } from '../../infra/workspace/processes.js';

const EXIT_GRACE_MS = 1000;
const STDERR_CHARS = 1000;
/** Lines that are not JSON are skipped, but so slowly that a flood of them would stall the bot. */
const MAX_STRAY_LINES = 5000;

/** The SDK's own stdio transport would leave a server's children running, and the server too if the bot crashed. */
export class ProcessTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of what the server wrote to stderr, which usually says why it stopped. */
  stderrTail = '';
  private group?: ProcessGroup;

  constructor(private readonly options: ProcessOptions) {}

  async start(): Promise<void> {
    const group = startProcess(this.options);
    this.group = group;
    const buffer = new ReadBuffer();
    let linesSinceMessage = 0;
    group.stdout.on('data', (chunk: Buffer) => {
      try {
        linesSinceMessage += chunk.toString('latin1').split('\n').length - 1;
        if (linesSinceMessage > MAX_STRAY_LINES) throw new Error('it writes a flood of other text');
        buffer.append(chunk);
        for (let message = buffer.readMessage(); message; message = buffer.readMessage()) {
          linesSinceMessage = 0;
          this.onmessage?.(message);
        }
      } catch (error) {
        this.stderrTail = `Its output is not MCP: ${messageOf(error).slice(0, STDERR_CHARS)}`;
        group.stdout.destroy();
        void group.end();
      }
    });
    group.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderrTail = (this.stderrTail + text).slice(-STDERR_CHARS);
    });
    void group.exited.then(({ code, signal }) => {
      this.stderrTail += `[exited with ${code ?? signal}]`;
      this.onclose?.();
    });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.group?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.group?.stdin.end();
    await this.group?.end(EXIT_GRACE_MS);
  }
}
