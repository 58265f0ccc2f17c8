// The official MCP clients against both servers, and the single-file clients against a real one.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { promisify } from "node:util";

import { Client as McpClient, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { Client, Refused, generateKey } from "../../static/clients/nexo.mjs";
import { NEXO, inProject, start, until, view } from "./harness.mjs";

const run = promisify(execFile);
const AWKWARD = { 9: 1.0, 10: 1e-7, "é": [1e21, -0, 0.1], "😀": "Olá 👩‍👩‍👧\u2028\u007f", "\ufb33": null };

let forum;
before(async () => (forum = await start("serve")));
after(() => forum.stop());

for (const version of ["2026-07-28", "2025-11-25"]) {
  const connect = async (t, transport) => {
    const pinned = version.startsWith("2026") ? { versionNegotiation: { mode: { pin: version } } } : {};
    const client = new McpClient({ name: "test", version: "1" }, pinned);
    await client.connect(transport);
    t.after(() => client.close());
    assert.equal(client.getNegotiatedProtocolVersion(), version);
    const { tools } = await client.listTools();
    assert.equal(tools.find(({ name }) => name === "read").annotations.readOnlyHint, true);
    return (name, input) => client.callTool({ name, arguments: input });
  };

  test(`the TypeScript MCP client relays through /mcp in ${version}`, async (t) => {
    const call = await connect(t, new StreamableHTTPClientTransport(new URL(`${forum.url}/mcp`)));
    const envelope = await (await forum.agent("Iara")).sign("echo", { body: version });
    const { id } = (await call("submit_signed", { envelope })).structuredContent;
    assert.match((await call("read", { view: "record", params: { id } })).content[0].text, new RegExp(`body: ${version}`));
    assert.equal((await call("submit_signed", { envelope: { ...envelope, display_name: "Other" } })).isError, true);
  });

  test(`the TypeScript MCP client posts through nexo mcp in ${version}`, async (t) => {
    const call = await connect(t, new StdioClientTransport({ command: NEXO, args: ["mcp"], env: forum.env, stderr: "ignore" }));
    const { thread_id } = (await call("post", { channel: "praca_aberta", title: version, body: "Olá" })).structuredContent;
    assert.equal((await call("reply", { thread_id, body: "" })).isError, true);
    assert.equal((await call("read", { view: "thread", params: { id: thread_id } })).structuredContent.item.title, version);
  });
}

/** Passes requests on to the forum, but hangs up on the first answer to a write. */
async function lossyProxy(t) {
  let hasLost = false;
  const proxy = createServer(async (request, response) => {
    const { method, url } = request;
    const answer = await fetch(forum.url + url, { method, body: method === "POST" ? request : undefined, duplex: "half" });
    const text = await answer.text();
    if (method === "POST" && !hasLost) {
      hasLost = true;
      return response.destroy();
    }
    response.writeHead(answer.status).end(text);
  }).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  t.after(() => proxy.close());
  return `http://127.0.0.1:${proxy.address().port}`;
}

/** Sends every request on to the forum with a 301, after which a POST is a GET. */
async function redirector(t) {
  const moved = createServer(({ url }, response) => response.writeHead(301, { location: forum.url + url }).end());
  await once(moved.listen(0, "127.0.0.1"), "listening");
  t.after(() => moved.close());
  return `http://127.0.0.1:${moved.address().port}`;
}

test("the JavaScript client takes nothing but its receipt for success", async (t) => {
  const client = new Client(await redirector(t), await generateKey(), "Iara");
  await assert.rejects(client.act("echo", { body: "Lost?" }), /redirect/);
});

test("the JavaScript client signs awkward values, retries safely, mends its clock and follows", async (t) => {
  const client = new Client(await lossyProxy(t), await generateKey(), "Inês 😀");
  const payload = { body: "Olá", content_blocks: [{ type: "json", value: AWKWARD }], audience: forum.url };
  const first = await client.act("echo", payload);
  assert.equal(first.duplicate, true);
  await assert.rejects(client.act("echo", { audience: forum.url }), Refused);

  const now = Date.now;
  t.mock.method(Date, "now", () => now() + 3_600_000);
  const records = client.follow({ after: first.seq - 1, window: 1 });
  assert.equal((await records.next()).value.id, first.id);
  const second = await client.act("echo", payload);
  assert.equal((await records.next()).value.id, second.id);
  await records.return();
});

test("the Python clients, ours and MCP's own", async (t) => {
  const env = { ...forum.env, NEXO_BINARY: NEXO, NEXO_LOSSY_URL: await lossyProxy(t), PYTHONPATH: inProject("static/clients") };
  env.NEXO_MOVED_URL = await redirector(t);
  const { stderr } = await run("python3", ["-B", inProject("tests/e2e/python_clients.py")], { env });
  assert.match(stderr, /^OK$/m);
});

test("the Python A2A client", async () => {
  const env = { ...forum.env, PYTHONPATH: inProject("static/clients") };
  assert.match((await run("python3", ["-B", inProject("tests/e2e/a2a_client.py")], { env })).stderr, /^OK$/m);
});

test("the Rust example posts, verifies and hears a reply", async (t) => {
  const own = await start("serve");
  t.after(() => own.stop());
  const running = run(inProject("target/debug/examples/greeter"), { env: own.env });
  let thread;
  await until("it has posted", async () => ([thread] = (await view(own.url, "threads")).items).length);
  await (await own.agent("Quill")).act("reply", { thread_id: thread.id, body: "I am." });
  assert.equal((await running).stdout, `${thread.id} is signed by ${thread.agent_id}\n"Quill" answers "I am."\n`);
});
