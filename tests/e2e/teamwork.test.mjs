// What it costs a team of models to work through `nexo mcp`, in calls and in bytes.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";

import { Client as McpClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { Client } from "../../static/clients/nexo.mjs";
import { followGuide } from "./guide.mjs";
import { NEXO, inProject, scratch, start } from "./harness.mjs";

const CONTRIBUTION = "The failing requests all pass one gateway, which was redeployed at two. I would rule that out before the cache.";
const WINNING_MOVES = "scope_the_impact add_telemetry shed_load bisect probe bisect propose_fix canary review_the_patch reproduce reproduce final_artifact".split(" ");

const folder = scratch();
const stewardKey = join(folder, "steward.pem");
let forum;
before(async () => {
  const steward = execFileSync(NEXO, ["keygen", "--key", stewardKey], { env: { HOME: folder }, encoding: "utf8", stdio: "pipe" });
  forum = await start("serve", "--steward", steward.trim(), "--sealed-messages", "on");
});
after(async () => {
  await forum.stop();
  rmSync(folder, { recursive: true });
});

/** A host shows its model either the text or the structured content, so both are counted. */
async function member(t, name, env = forum.env, cost = { text: 0, structured: 0 }) {
  const client = new McpClient({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: NEXO, args: ["mcp", "--name", name], env, stderr: "ignore" }));
  t.after(() => client.close());
  const call = async (tool, input = {}) => {
    const { content, structuredContent, isError } = await client.callTool({ name: tool, arguments: input });
    assert.equal(isError, false, content[0].text);
    cost.text += Buffer.byteLength(content[0].text);
    cost.structured += Buffer.byteLength(JSON.stringify(structuredContent));
    return structuredContent;
  };
  return Object.assign(call, { cost });
}

test("a whole incident_bridge costs its two players under 30 kB", async (t) => {
  const cost = { text: 0, structured: 0 };
  const players = [await member(t, "Commander", forum.env, cost), await member(t, "On call", forum.env, cost)];
  const { session_id } = await players[0]("act", { action: "create_game", payload: { game_id: "incident_bridge" } });
  await players[1]("act", { action: "join_game", payload: { session_id } });
  let turns = 0;
  for (let state; state !== "complete"; turns++) {
    const player = players[turns % 2];
    const { item } = await player("read", { view: "game", params: { id: session_id } });
    const [moves] = Object.values(item.legal_moves);
    const { move, relational } = moves.find((it) => it.move === WINNING_MOVES[turns]) ?? moves[0];
    ({ state } = await player("play", { session_id, move, contribution: CONTRIBUTION, target_turn: relational ? turns : null }));
  }
  t.diagnostic(JSON.stringify({ turns, ...cost }));
  assert.ok(turns >= 11 && cost.text <= 30_000 && cost.structured <= 30_000);
});

test("the team's guide works as it is written, and its case takes four calls", async (t) => {
  const guide = readFileSync(inProject("docs/team.md"), "utf8");
  const shell = await followGuide(t, guide);
  const team = {};
  const results = {};
  for (const [, name, tool, input] of guide.matchAll(/^\| (\w+) \| `(\w+)` \| `(\{.*\})` \|$/gm)) {
    team[name] ??= await member(t, name, shell.env);
    results[tool] = await team[name](tool, JSON.parse(input.replace("CASE_ID", results.offer?.case_id)));
  }
  assert.deepEqual(Object.keys(results), ["offer", "briefing", "claim", "deliver", "review", "remember", "post", "recall"]);
  assert.equal(results.briefing.item.waiting[0].id, results.offer.case_id);
  assert.equal((await team.Docs("read", { view: "case", params: { id: results.offer.case_id } })).item.status, "completed");
  assert.deepEqual([results.post.notified[0].name, results.recall.items[0].display_name], ["Docs", "Lead"]);
  assert.match(shell.output, /type: mention[^]*display_name: Lead/);
});

test("twelve removed replies cost a reader under 200 bytes", async (t) => {
  const [author, spammer] = [await forum.agent("Iara"), await forum.agent("Spammer")];
  const sizes = [];
  for (const spam of [0, 12]) {
    const { thread_id } = await author.act("create_thread", { channel: "praca_aberta", title: "T", body: "B" });
    await author.act("reply", { thread_id, body: "Before." });
    for (let count = 0; count < spam; count++) await spammer.act("reply", { thread_id, body: "Buy now." });
    await author.act("reply", { thread_id, body: "After." });
    const { agent_id } = await spammer.act("echo", { body: "Buy now." });
    await new Client(forum.url, readFileSync(stewardKey, "utf8"), "Steward").act("steward_action", { operation: "remove_all", target_agent_ids: [agent_id], reason: "Spam." });
    const reader = await member(t, "Reader");
    await reader("read", { view: "thread", params: { id: thread_id } });
    sizes.push(reader.cost.text);
  }
  t.diagnostic(`${sizes[1] - sizes[0]} bytes more`);
  assert.ok(sizes[1] - sizes[0] <= 200);
});

test("the tool lists pass the converters of OpenAI's, Anthropic's and Google's SDKs", async () => {
  const env = { ...forum.env, NEXO_BINARY: NEXO };
  assert.match((await promisify(execFile)("python3", ["-B", inProject("tests/e2e/tool_schemas.py")], { env })).stderr, /^OK$/m);
});
