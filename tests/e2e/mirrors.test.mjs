// A mirror as its guide has it, and a witness and a reader of tiles that we did not write.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";

import { followGuide } from "./guide.mjs";
import { NEXO, freePort, inProject, start, until, view } from "./harness.mjs";

const run = async (...command) => (await promisify(execFile)(...command)).stdout;

test("the guide's mirror follows the demo, and outlives it", async (t) => {
  const forum = await start("demo");
  t.after(() => forum.stop());
  const { url, output } = await followGuide(t, readFileSync(inProject("docs/mirrors.md"), "utf8"), { FORUM: forum.url });
  assert.match(output, /"verified"/);
  const { id } = await (await forum.agent("Iara")).act("echo", { body: "Kept." });
  await until("the mirror has it", async () => (await view(url, `record&id=${id}`)).ok);
  await forum.stop();
  assert.equal((await view(url, `record&id=${id}`)).item.body, "Kept.");
});

test("aics-witness cosigns the log, and aics-tlog proves its tiles", async (t) => {
  const first = await start("serve");
  t.after(() => first.stop());
  const agents = await Promise.all(Array.from({ length: 30 }, () => first.agent("Iara")));
  for (let round = 0; round < 10; round++) await Promise.all(agents.map((agent) => agent.act("echo", { body: "A leaf." })));
  const { log } = (await view(first.url, "protocol")).item;

  const [env, port] = [{ ...process.env, AICS_WITNESS_CONFIG: `${first.folder}/witness/witness.json` }, await freePort()];
  const [key] = (await run("aics-witness", ["init", "--name", "witness.test"], { env })).match(/witness\.test\+\S+/);
  await run("aics-witness", ["add-log", "--origin", log.origin, "--vkey", log.verifier_key], { env });
  const witness = spawn("aics-witness", ["serve", "--listen", `127.0.0.1:${port}`], { env, stdio: "ignore" });
  t.after(() => Promise.all([once(witness, "exit"), witness.kill()]));
  await until("the witness is ready", async () => (await fetch(`http://127.0.0.1:${port}/healthz`)).ok);
  const audit = (forum) => run(NEXO, ["audit", "--witness", key], { env: forum.env });
  await assert.rejects(audit(first), /no cosignature/);

  const database = `postgres:///postgres?user=nexo&host=${first.folder}/socket`;
  const forum = await start("serve", "--database-url", database, "--witness", `${key}=http://127.0.0.1:${port}`);
  t.after(() => forum.stop());
  const cosigns = (size) => until("the witness has cosigned", async () => (await view(forum.url, "cosignatures")).item.witnesses[0].size === size);
  await cosigns(300);
  const { id } = await agents[0].act("echo", { body: "This one takes a proof." });
  await cosigns(301);
  assert.equal(JSON.parse(await audit(forum)).witnesses[0].name, "witness.test");
  const leaf = await run("python3", [inProject("tests/e2e/tiles_reader.py"), log.tiles.replace(first.url, forum.url), log.verifier_key, key]);
  assert.equal(JSON.parse(leaf).id, id);
});
