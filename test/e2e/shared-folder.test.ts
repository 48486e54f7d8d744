import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FIRST_COMMIT, makeCheckout, sh } from '../infra/git/support.js';
import { allText, type Line, play, resultsOf, together } from '../support/play.js';
import { exec, onRepository, tell, write } from '../support/repository.js';
import { call } from '../support/scene.js';
import { noSandbox } from '../tools/shell/support.js';

const MEMBERS_RUN_COMMANDS = { members: { alsoAllow: ['group:runtime'] } };

describe.skipIf(noSandbox)('a folder that the config names', () => {
  test("gives no command, file tool or copy the credentials in git's files", async () => {
    const login = 'https://me:hunter2@example.test';
    const { root } = makeCheckout(`mkdir ../lib; (cd ../lib; ${FIRST_COMMIT}); ${FIRST_COMMIT}
      git -c protocol.file.allow=always submodule -q add ../lib deps/lib; git clone -q ../lib deps/old
      git submodule -q add ../lib deps/old; git commit -qm Submodules; git clone -q ../lib beside
      for at in . deps/lib deps/old beside; do git -C $at config remote.origin.url ${login}/app.git; done
      git config submodule.deps/lib.url ${login}/lib.git; echo ${login} >.git/logins
      git config -f .git/included http.extraheader 'Authorization: Basic hunter2'; git config include.path included
      GIT_REFLOG_ACTION='pull ${login}/app.git' git commit -qm Pulled --allow-empty`);
    const look = together(
      exec(
        'for at in . deps/lib deps/old beside; do git -C $at remote get-url origin; done; grep -rs hunter . /origin',
      ),
      call('read', { path: '.git/modules/deps/lib/config' }),
      ...['.git', 'beside/.git', 'deps/old/.git'].map((path) => call('grep', { pattern: 'example', path })),
    );
    const commit = exec('git commit -q --allow-empty -m Mine && echo committed');
    const scene = await play(
      { main: [look, 'Member done.', look, commit, tell], fix: [look] },
      { agents: { list: [{ id: 'main', workspace: root }] }, tools: MEMBERS_RUN_COMMANDS },
    );
    scene.ask();
    await scene.sees('Member done.');
    scene.mention(scene.owner, 'look');
    await scene.sees('Saw: committed');
    await scene.slash(scene.owner, 'subagents spawn', { task: 'fix' });
    expect(allText(await scene.request('fix', 2))).not.toContain('hunter2');
    const seen = allText(await scene.request('main', 4));
    expect(seen).not.toContain('hunter2');
    expect(seen.match(/^https:\/\/example.test\/app.git|holds the host's git credentials/gm)).toHaveLength(10);
    expect(sh(root, 'git remote get-url origin')).toContain('hunter2');
  });

  test.each([
    ['a checkout', {}, FIRST_COMMIT],
    ['a plain folder, with commands on the host', { sandbox: { mode: 'off' } }, ':'],
  ])("shows nobody else a private thread's attachments and outputs: %s", async (_, agent, script) => {
    const search = together(call('glob', { pattern: '*.csv' }), call('grep', { pattern: 'merger', path: '.heddle' }));
    const scene = await onRepository(
      {
        main: [
          together(exec('cat .heddle/attachments/*/*.csv; git status -s 2>&-; :'), write('.heddle/mine.csv', 'merger')),
          search,
          'Read.',
          together(search, ...(script === ':' ? [] : [exec('grep -Rs merger .; ls -R .heddle')])),
        ],
      },
      agent,
      script,
    );
    const { discord, general, owner } = scene;
    const hidden = discord.addThread(general, 'hidden', { private: true, members: [owner, discord.bot] });
    discord.say(owner, hidden, `<@${discord.botId}> see`, { attachments: [{ name: 'terms.csv', data: 'merger\n' }] });
    await scene.sees('Read.', hidden);
    expect(resultsOf(await scene.request('main', 2))[0]).toBe('merger\n[Exit code 0.]');
    for (const found of resultsOf(await scene.request('main', 3))) expect(found).toMatch(/terms\.csv.*mine\.csv/s);
    scene.mention(owner, 'what is there?');
    expect(resultsOf(await scene.request('main', 5)).join()).not.toMatch(/merger|\.csv/);
  });

  test('gives a conversation the attachments that version 0.1.0 saved there for it, and no others', async () => {
    const saved = 'for id in 11 22; do mkdir -p .heddle/attachments/$id; echo $id >.heddle/attachments/$id/a.csv; done';
    const look = together(exec('cat .heddle/attachments/*/*'), call('grep', { pattern: '^\\d' }));
    const scene = await onRepository({ main: [look, tell] }, {}, saved);
    scene.mention(scene.owner, 'what is in .heddle/attachments/11/a.csv?');
    expect(resultsOf(await scene.request('main', 2))).toEqual([
      '11\n[Exit code 0.]',
      '.heddle/attachments/11/a.csv:1:11',
    ]);
  });

  test("tells a command on the host where the conversation's files are, and delivers a folder that it has remade", async () => {
    const named: Line = (request) => {
      const [outputs] = /\.heddle\/outputs\/[\w-]+/.exec(allText(request)) ?? [];
      const [own] = /"\/.*"/.exec(resultsOf(request).join()) ?? [];
      return exec(`rm -r ${outputs}; mkdir ${outputs}; sh ${own}/run.sh >${outputs}/report.txt`);
    };
    const fix = [write('.heddle/run.sh', 'echo ran'), exec('sh .heddle/run.sh'), named];
    const scene = await onRepository({ fix }, { sandbox: { mode: 'off' } }, ':');
    await scene.slash(scene.owner, 'subagents spawn', { task: 'fix' });
    const { attachments } = await scene.sees('fix done');
    expect(attachments.map(({ data }) => String(data))).toEqual(['ran\n']);
  });

  test.each(['auto', 'off'])("still delivers a command's outputs, and shares the rest: sandbox %s", async (mode) => {
    const report: Line = (request) =>
      exec(`echo merger >${/\.heddle\/outputs\/[\w-]+/.exec(allText(request))?.[0]}/report.txt; echo all >shared.txt`);
    const search = call('grep', { pattern: 'merger|all' });
    const scene = await onRepository({ fix: [report], main: [search, tell] }, { sandbox: { mode } }, ':');
    const { discord, general, owner } = scene;
    const hidden = discord.addThread(general, 'hidden', { private: true, members: [owner, discord.bot] });
    await scene.slash(owner, 'subagents spawn', { task: 'fix' }, hidden);
    expect((await scene.sees('fix done', hidden)).attachments).toMatchObject([{ name: 'report.txt' }]);
    expect((await scene.request('fix')).system).toContain('Other conversations can read');
    scene.mention(owner, 'what is there?');
    await scene.sees(/^Saw: shared.txt:1:all$/);
    expect(readFileSync(join(scene.root, 'shared.txt'), 'utf8')).toBe('all\n');
  });
});
