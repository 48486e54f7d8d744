// What a stage's bot has around it: a web site, an MCP server, a repository, and agents with skills.
import { execSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { htmlOf, linesOf, range } from './inputs.js';

export const SKILLS = 10;
const REPOSITORY_FILES = 100;

/** Serves `/page?paragraphs=N`, and `/search?q=N` as SearXNG does with N results. */
async function openSite(stage) {
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://site');
    if (pathname !== '/search') {
      response.setHeader('content-type', 'text/html').end(htmlOf(Number(searchParams.get('paragraphs'))));
      return;
    }
    const hitOf = (i) => ({ url: `https://example.com/${i}`, title: `Result ${i}`, content: linesOf(3) });
    const results = range(Number(searchParams.get('q'))).map(hitOf);
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ results }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  stage.cleanUps.push(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

function makeRepository(stage) {
  for (const i of range(REPOSITORY_FILES)) stage.write(`repository/src/${i}.txt`, linesOf(50));
  const workspace = join(stage.rig.folder, 'repository');
  const commit = 'git -c user.name=A -c user.email=a@example.test commit -qm Start';
  execSync(`git init -qb main && git add . && ${commit}`, { cwd: workspace });
  return { id: 'coder', workspace };
}

function makeSkills(stage, count) {
  const id = `skills-${count}`;
  for (const i of range(count)) {
    const text = `---\nname: skill-${i}\ndescription: Does the job number ${i}.\n---\n${linesOf(40)}`;
    stage.write(`${id}/skills/skill-${i}/SKILL.md`, text);
  }
  return { id, agentDir: join(stage.rig.folder, id) };
}

/** Sets `stage.site`, and `stage.channels`, where each agent has a channel. */
export async function furnish(stage) {
  const { discord, guild, rig, operator } = stage;
  const { config } = rig;
  stage.site = await openSite(stage);
  const agents = [makeRepository(stage), makeSkills(stage, SKILLS), makeSkills(stage, SKILLS * 10)];
  stage.channels = Object.fromEntries(agents.map(({ id }) => [id, discord.addChannel(guild, id)]));
  config.operators = [operator.id];
  config.channels.discord.guilds[guild.id] = {};
  config.agents.list = [{ id: 'main' }, ...agents];
  config.agents.defaults.subagents.maxSpawnDepth = 2;
  // So that one sample's sub-agents are not in the lists of the next.
  config.agents.defaults.subagents.archiveAfterMinutes = 0.001;
  config.bindings = agents.map(({ id }) => ({ agentId: id, match: { channelId: stage.channels[id].id } }));
  config.mcp = {
    servers: { crm: { command: process.execPath, args: [join(import.meta.dirname, '../many-tools.js')] } },
  };
  config.tools = {
    profile: 'full',
    web: { allowHosts: ['127.0.0.1'], search: { provider: 'searxng', baseUrl: stage.site } },
  };
}
