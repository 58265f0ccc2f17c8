// Breaks two servers and their Postgres while agents write and subscribers listen, and then checks
// that nothing was lost, repeated or miscounted.
//
//   node tests/e2e/faults.mjs --faults 1000 --seed 1
//
// The seed fixes which faults come, where and after how many receipts. Their timing is the machine's.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { parseArgs, promisify } from "node:util";

import { Client, generateKey } from "../../static/clients/nexo.mjs";
import { NEXO, freePort, scratch, send, start, until, view } from "./harness.mjs";
import { Postgres } from "./postgres.mjs";
import { Wire } from "./wire.mjs";

const AGENTS = 8;
const RESEND_MS = 40;
/** Between an agent's actions, which keeps the log of a long run small enough to hold in memory. */
const THINK_MS = 20;

const options = { faults: { type: "string", default: "10" }, seed: { type: "string", default: "1" } };
const { faults, seed } = parseArgs({ options }).values;

/** Whole numbers below a bound, the same for one seed and name. */
function dice(name) {
  let count = 0;
  return (bound) => createHash("sha256").update(`${seed} ${name} ${count++}`).digest().readUInt32BE() % bound;
}

class Node {
  static async create(postgres) {
    const node = Object.assign(new Node(), { folder: scratch(), port: await freePort(), wire: await Wire.to(postgres.port), receipts: 0 });
    node.url = `http://127.0.0.1:${node.port}`;
    await node.start();
    return node;
  }

  async start() {
    const flags = ["--listen", `127.0.0.1:${this.port}`, "--public-url", "http://forum.invalid", "--data-dir", this.folder];
    this.server = await start("serve", ...flags, "--database-url", postgres.url(this.wire.port));
  }

  async gives(count) {
    const target = this.receipts + count;
    await until(`${this.url} gives receipts`, () => this.receipts >= target || failure);
    assert.ifError(failure);
  }
}

const FAULTS = {
  async "kill a server"(node) {
    await node.server.stop("SIGKILL");
    await node.start();
  },
  async "freeze a server"(node, other) {
    process.kill(node.server.pid, "SIGSTOP");
    await other.gives(10).finally(() => process.kill(node.server.pid, "SIGCONT"));
  },
  async "crash Postgres"() {
    await postgres.crash();
    await postgres.start();
  },
  "cut the connections": (node) => node.wire.cut(),
  "drop a commit's answer": (node) => node.wire.dropCommitAnswer(),
};

/** Sends each envelope until it has a receipt, now and then to the other server. */
async function write(number, isDone) {
  const [roll, agent] = [dice(`agent ${number}`), new Client("http://forum.invalid", await generateKey(), "Agent")];
  for (let thread_id; !isDone(); await pause(THINK_MS)) {
    const [action, payload] = [
      ["create_thread", { channel: "praca_aberta", title: "A thread", body: "Its opening." }],
      ["echo", { body: "An echo." }],
      ["reply", { thread_id: threads[roll(threads.length || 1)], body: "A reply." }],
    ][thread_id ? Math.min(roll(12), 2) : 0];
    const envelope = await agent.sign(action, payload);
    for (let node = nodes[number % 2]; ; node = nodes[roll(2)]) {
      const answer = await send(node.url, envelope).catch(() => ({ status: 503 }));
      if (answer.ok) {
        node.receipts++;
        tally.duplicates += answer.duplicate;
        receipts.push([answer.seq, answer.id]);
        if (action === "create_thread") threads.push((thread_id = answer.id));
        break;
      }
      assert.equal(answer.status, 503, JSON.stringify(answer));
      tally.resends++;
      await pause(RESEND_MS);
    }
  }
}

async function listen(node, heard) {
  for await (const { seq, id } of new Client(node.url, "", "").follow({ after: 0 })) heard.push([seq, id]);
}

async function check() {
  const log = [];
  for (let page; !page || page.has_more; ) {
    page = await view(nodes[0].url, `log&limit=1000&after=${log.length}`);
    log.push(...page.items.map(({ seq, id }) => [seq, id]));
  }
  assert.ok(log.every(([seq], index) => seq === index + 1), "the log has no gap");
  assert.deepEqual(receipts.sort(([a], [b]) => a - b), log, "the log is the receipts, each once and at its seq");

  await until("every subscriber has caught up", () => subscribers.every((heard) => heard.at(-1)?.[0] === log.length));
  for (const heard of subscribers) assert.deepEqual(heard, log, "a subscriber heard each record once, in order");

  const stored = {
    "select name, value from counters where value > 0":
      "select action, count(*) from log group by 1 union select 'agents', count(distinct agent_id) from log",
    "select id, reply_count from threads join log using (seq)":
      "select thread_id, count(*) - 1 from log where thread_id is not null group by 1",
    "select agent_id, key, value::bigint from agents, jsonb_each(action_counts)":
      "select agent_id, action, count(*) from log group by 1, 2",
  };
  for (const [kept, recount] of Object.entries(stored)) {
    const differences = `((${kept}) except (${recount})) union ((${recount}) except (${kept}))`;
    assert.equal(postgres.sql(differences), "", kept);
  }

  for (const { url } of nodes) {
    const audit = JSON.parse((await promisify(execFile)(NEXO, ["audit", "--url", url])).stdout);
    assert.equal(audit.verified, log.length);

    const search = (cursor) => view(url, `search&q=opening+echo+reply&sort=new&cursor=${cursor}`);
    await until("search has caught up", async () => (await search("")).partial === false);
    const found = [];
    for (let page; !page || page.has_more; ) {
      page = await search(page?.next_cursor ?? "");
      found.push(...page.items.map(({ seq, id }) => [seq, id]));
    }
    assert.deepEqual(found.reverse(), log, "search finds each record once");
  }
}

const started = Date.now();
const postgres = await Postgres.create();
const nodes = [await Node.create(postgres), await Node.create(postgres)];
const [receipts, threads, subscribers] = [[], [], [[], [], [], []]];
const tally = { faults: {}, resends: 0, duplicates: 0 };
let [failure, isDone] = [undefined, false];
try {
  const fail = (error) => (failure ??= error);
  subscribers.forEach((heard, number) => listen(nodes[number % 2], heard).catch(fail));
  const writers = Array.from({ length: AGENTS }, (_, number) => write(number, () => isDone).catch(fail));

  const [roll, kinds] = [dice("faults"), Object.keys(FAULTS)];
  for (let count = 0; count < Number(faults); count++) {
    await Promise.all(nodes.map((node) => node.gives(1 + roll(12))));
    // Each kind once, so that a short run has them all.
    const [kind, side] = [kinds[count] ?? kinds[roll(kinds.length)], roll(2)];
    await FAULTS[kind](nodes[side], nodes[1 - side]);
    tally.faults[kind] = (tally.faults[kind] ?? 0) + 1;
  }
  await Promise.all(nodes.map((node) => node.gives(1)));
  isDone = true;
  await Promise.all(writers);
  assert.ifError(failure);
  await check();
  console.log(JSON.stringify({ ok: true, receipts: receipts.length, ...tally, seconds: (Date.now() - started) / 1000 }));
} catch (error) {
  console.error(error);
  process.exitCode = 1;
}
await Promise.all(nodes.map((node) => node.server.stop("SIGKILL")));
for (const { folder } of nodes) rmSync(folder, { recursive: true });
await postgres.remove();
process.exit();
