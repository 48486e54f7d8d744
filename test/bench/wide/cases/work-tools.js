// The tools for files, documents, commands, the web and MCP.
import { randomBytes } from 'node:crypto';
import sharp from 'sharp';
import { excelFileOf, linesOf, range, testHelper, wordFileOf, wordsOf } from '../inputs.js';

const { pdfOf } = await testHelper('infra/documents/support');

const LINES = [500, 'lines'];
const FILES = [100, 'files'];
const PARAGRAPHS = [50, 'paragraphs'];

/** Writes a file into the conversation's workspace, and returns its path there. */
function put(stage, path, data) {
  stage.write(`state/workspaces/${stage.channel.id}/${path}`, data);
  return path;
}

/** A channel whose workspace has this many files, one of them with the word "needle". */
function withFiles(stage, count) {
  return stage.once(`${count} files`, () => {
    const channel = stage.discord.addChannel(stage.guild, `files-${count}`);
    const folder = `state/workspaces/${channel.id}`;
    for (const i of range(count)) stage.write(`${folder}/${i % 10}/${i}.txt`, linesOf(50));
    stage.write(`${folder}/9/needle.md`, 'A needle.');
    return channel;
  });
}

const searching = (name, tool, pattern, expected) => ({
  name,
  size: FILES,
  run: (stage, count) => stage.tool(tool, { pattern }, expected, { channel: withFiles(stage, count) }),
});

/** The tool keeps the documents that it has read, so each sample's is a little longer than the last. */
const reading = (name, size, make, expected) => ({
  name: `read, ${name}`,
  size,
  async run(stage, amount) {
    const samples = stage.once(`${name} ${amount}`, () => ({ count: 0 }));
    return stage.tool('read', { path: put(stage, 'document', await make(amount, samples.count++)) }, expected);
  },
});

function photoOf(kilopixels) {
  const side = Math.round(Math.sqrt(kilopixels * 1000));
  const noise = sharp(randomBytes(100 * 100 * 3), { raw: { width: 100, height: 100, channels: 3 } });
  return noise.resize(side, side).jpeg().toBuffer();
}

const pageOf = (stage, paragraphs) => `${stage.site}/page?paragraphs=${paragraphs}&visit=${++stage.rig.pings}`;

/** The browser of this channel stays open from one sample to the next. */
function browse(stage, args, expected) {
  const channel = stage.once('browsing', () => stage.discord.addChannel(stage.guild, 'browsing'));
  return stage.tool('browser', args, expected, { channel });
}
const open = (stage, paragraphs) => browse(stage, { action: 'open', url: pageOf(stage, paragraphs) }, /Agree/);
const onPage = (action, expected) => ({
  name: `browser ${action}`,
  size: PARAGRAPHS,
  async run(stage, paragraphs) {
    const [, ref] = /"Agree".*?ref=(\w+)/.exec((await open(stage, paragraphs)).result);
    return browse(stage, { action, ref: action === 'click' ? ref : undefined }, expected);
  },
});

async function inBackground(stage, command, args, expected) {
  const { result } = await stage.tool('exec', { command, background: true }, /Started process/);
  return stage.tool('process', { id: /process (\w+)/.exec(result)[1], ...args }, expected);
}

export const cases = [
  {
    name: 'write',
    size: LINES,
    run: (stage, count) => stage.tool('write', { path: 'a.txt', content: linesOf(count) }, /Wrote/),
  },
  {
    name: 'edit',
    size: LINES,
    run: (stage, count) =>
      stage.tool('edit', { path: put(stage, 'a.txt', linesOf(count)), oldText: 'line 7.', newText: 'x' }, /Replaced 1/),
  },
  {
    name: 'attach',
    size: [500, 'KB'],
    run: (stage, kb) => stage.tool('attach', { path: put(stage, 'a.bin', randomBytes(kb * 1000)) }, /Posted/),
  },
  reading('a text', LINES, linesOf, /line 7/),
  reading('a PDF', [20, 'pages'], (pages, more) => pdfOf(range(pages).map(() => linesOf(30 + more))), /line 7/),
  reading('a Word file', [200, 'paragraphs'], (count, more) => wordFileOf(count + more), /supplier/),
  reading('an Excel file', [1000, 'rows'], (rows, more) => excelFileOf(rows + more), /2001/),
  reading('a photo', [1200, 'kilopixels'], photoOf, /image\/jpeg/),
  searching('glob', 'glob', '*.md', /needle\.md/),
  searching('grep', 'grep', 'needle', /A needle/),
  searching('glob, matching all', 'glob', '*.txt', /\d\.txt/),
  searching('grep, matching all', 'grep', 'line 7\\.', /supplier/),

  {
    name: 'exec',
    size: [5000, 'lines of output'],
    run: (stage, count) => stage.tool('exec', { command: `seq ${count}` }, new RegExp(`${count}\\n.*code 0`, 's')),
  },
  {
    name: 'process output',
    size: [5000, 'lines of output'],
    run: (stage, count) => inBackground(stage, `seq ${count}`, { action: 'output', waitSeconds: 10 }, /code 0/),
  },
  { name: 'process kill', run: (stage) => inBackground(stage, 'sleep 60', { action: 'kill' }, /you killed it/) },
  {
    name: 'git_commit',
    size: [5, 'files'],
    async run(stage, count) {
      const channel = stage.once('committing', () => stage.discord.addChannel(stage.guild, 'committing'));
      const command = `test -d .git || git init -q; for i in $(seq ${count}); do echo ${++stage.rig.pings} $i > $i.txt; done`;
      await stage.tool('exec', { command }, /code 0/, { channel });
      return stage.tool('git_commit', { message: 'Change' }, new RegExp(`${count} files changed`), { channel });
    },
  },

  {
    name: 'web_fetch',
    size: PARAGRAPHS,
    run: (stage, paragraphs) => stage.tool('web_fetch', { url: pageOf(stage, paragraphs) }, /supplier/),
  },
  {
    name: 'web_search',
    size: [10, 'results'],
    run: (stage, count) => stage.tool('web_search', { query: String(count) }, /Result 7/),
  },
  { name: 'browser open', size: PARAGRAPHS, run: open },
  onPage('read', /supplier/),
  onPage('click', /Agree/),
  onPage('screenshot', /images from/),

  {
    name: 'tool_search among 200 tools',
    run: (stage) => stage.tool('tool_search', { query: 'get invoice' }, /get_invoice/),
  },
  {
    name: 'An MCP call',
    size: [3000, 'characters'],
    run: (stage, chars) => stage.tool('mcp__crm__get_invoice', { id: wordsOf(chars) }, /get_invoice.*supplier/),
  },
];
