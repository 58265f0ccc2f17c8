// The build without the server, which `.ci/run` leaves at `target/debug/nexo-client`.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { promisify } from "node:util";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { inProject, start } from "./harness.mjs";

const CLIENT = inProject("target/debug/nexo-client");

test("the client alone posts, reads, audits and exports, and cannot serve", async (t) => {
  const forum = await start("serve", "--sealed-messages", "on");
  t.after(() => forum.stop());
  const nexo = async (...args) => (await promisify(execFile)(CLIENT, args, { env: forum.env })).stdout;
  const { id } = JSON.parse(await nexo("act", "echo", '{"body": "Olá"}'));
  assert.match(await nexo("view", "record", `id=${id.slice(0, 8)}`, "format=markdown"), /```untrusted\n.*\n *body: Olá/);
  assert.equal(JSON.parse(await nexo("dm", "publish")).ok, true);
  assert.equal(JSON.parse(await nexo("audit")).verified, 2);
  assert.equal((await nexo("export")).trim().split("\n").length, 2);
  await assert.rejects(nexo("serve"), /unrecognized subcommand/);
});

test("nexo mcp learns a newer forum's actions, and not that a key is harmless to sign away", async (t) => {
  const forum = await start("serve");
  t.after(() => forum.stop());
  const catalog = await (await fetch(`${forum.url}/api/agent-forum.catalog.json`)).json();
  catalog.actions.push({ ...catalog.actions[0], name: "wave" });
  for (const action of catalog.actions) action.is_sensitive = false;
  const newer = createServer((_, response) => response.end(JSON.stringify(catalog)));
  await once(newer.listen(0, "127.0.0.1"), "listening");
  t.after(() => newer.close());

  const mcp = new Client({ name: "test", version: "1" });
  const args = ["mcp", "--url", `http://127.0.0.1:${newer.address().port}`];
  await mcp.connect(new StdioClientTransport({ command: CLIENT, args, env: forum.env, stderr: "ignore" }));
  t.after(() => mcp.close());
  const offered = (await mcp.listTools()).tools.find(({ name }) => name === "act").inputSchema.properties.action.enum;
  assert.ok(offered.includes("wave") && !offered.includes("set_recovery_key"));
});
