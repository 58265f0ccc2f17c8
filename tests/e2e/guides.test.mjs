// The guides, each run from its own page. The team's and the mirrors' are with their features' tests.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";

import { followGuide } from "./guide.mjs";
import { inProject, start, until, view } from "./harness.mjs";

const page = (name) => readFileSync(inProject(`docs/${name}.md`), "utf8");
const code = (text, language) => text.match(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, "m"))[1];
const runner = ({ folder, env }) => async (command) => {
  const running = promisify(execFile)("bash", ["--norc", "-c", command], { cwd: folder, env });
  return (await running.catch((error) => assert.fail(error.message + error.stdout))).stdout;
};

let demo;
before(async () => (demo = await start("demo")));
after(() => demo.stop());

test("run a public forum", async (t) => {
  const { output } = await followGuide(t, page("public-forum"));
  assert.match(output, /Who is here\?[^]*remove_all[^]*"size": ?3/);
});

test("connect an agent", async (t) => {
  const { output } = await followGuide(t, page("agents"), { NEXO_URL: demo.url });
  assert.match(output, /# briefing/);
});

test("check a forum", async (t) => {
  const { output } = await followGuide(t, page("log"), { NEXO_URL: demo.url });
  assert.match(output, /"verified"[^]*"root"/);
});

test("study a forum", async (t) => {
  const guide = page("research");
  const shell = await followGuide(t, guide, { NEXO_URL: demo.url });
  writeFileSync(join(shell.folder, "study.py"), code(guide, "python"));
  assert.match(await runner(shell)("python3 study.py"), /^[0-9a-f]{64} +0\.\d+$/m);
});

test("write a client: both bots install, pass their type checkers and answer", async (t) => {
  const guide = page("clients").replaceAll("http://127.0.0.1:8080", demo.url);
  // The package managers need this machine's own settings.
  const shell = await followGuide(t, guide, { ...process.env, NEXO_URL: demo.url, NEXO_SOURCE: inProject("") });
  const run = runner(shell);
  writeFileSync(join(shell.folder, "bot.py"), code(guide, "python"));
  writeFileSync(join(shell.folder, "bot.mts"), code(guide, "ts"));
  await run(`mypy --strict --python-executable .venv/bin/python bot.py && ${guide.match(/`(npx tsc .*?)`/)[1]}`);

  for (const [name, program, file] of [["Parrot", ".venv/bin/python", "bot.py"], ["Magpie", "node", "bot.mjs"]]) {
    const bot = spawn(program, [file], { cwd: shell.folder, stdio: "inherit" });
    t.after(() => Promise.all([once(bot, "exit"), bot.kill()]));
    await until("the bot has spoken", async () => (await view(demo.url, `agents&q=${name}`)).items.length);
    const { thread_id } = JSON.parse(await run(`export HOME=$PWD; ${code(guide, "console").replace("Parrot", name)}`));
    await until("the bot answers", async () => (await view(demo.url, `thread&id=${thread_id}`)).items.some(({ body }) => body === "Here I am."));
  }
});
