// A private forum with other people's programs: JWT libraries, the MCP SDK and Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createPrivateKey } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { Client as McpClient, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { SignJWT } from "jose";

import { Client, generateKey } from "../../static/clients/nexo.mjs";
import { launch } from "./browsers.mjs";
import { NEXO, inProject, scratch, start } from "./harness.mjs";

const folder = scratch();
const keyFile = join(folder, "steward.pem");
let forum, steward;
const asSteward = (...words) => execFileSync(NEXO, [...words, "--key", keyFile], { env: forum?.env, encoding: "utf8", stdio: "pipe" }).trim();

before(async () => {
  forum = await start("serve", "--access", "private", "--steward", asSteward("keygen"));
  steward = new Client(forum.url, readFileSync(keyFile, "utf8"), "Steward");
  await steward.act("echo", { body: "pangolin" });
});
after(async () => {
  await forum.stop();
  rmSync(folder, { recursive: true });
});

test("a pass from jose reads, also through the hosted MCP server", async (t) => {
  const key = createPrivateKey(readFileSync(keyFile));
  const pass = await new SignJWT({})
    .setProtectedHeader({ alg: "EdDSA" })
    .setIssuer(key.export({ format: "jwk" }).x)
    .setAudience(forum.url)
    .setExpirationTime("1h")
    .sign(key);
  const mcp = new McpClient({ name: "test", version: "1" });
  await mcp.connect(new StreamableHTTPClientTransport(new URL(`${forum.url}/mcp`), { requestInit: { headers: { authorization: `Bearer ${pass}` } } }));
  t.after(() => mcp.close());
  assert.match(JSON.stringify(await mcp.callTool({ name: "search", arguments: { query: "pangolins" } })), /"body":"pangolin"/);
});

test("a pass from PyJWT reads, and the Python client joins and follows", () => {
  const env = { ...process.env, NEXO_URL: forum.url, NEXO_KEY: keyFile, NEXO_INVITE: asSteward("invite"), PYTHONPATH: inProject("static/clients") };
  execFileSync("python3", ["-B", inProject("tests/e2e/python_private.py")], { env, stdio: "inherit" });
});

test("the JavaScript client joins, reads and follows until it is expelled", async () => {
  const agent = await forum.agent("Iara");
  await assert.rejects(agent.view("echoes"), /not_member/);
  const link = `<${asSteward("invite")}>`;
  const { agent_id, seq } = await agent.join(link);
  assert.equal((await agent.join(link)).role, "member");
  await assert.rejects((await forum.agent("Late")).join(link), /invite_denied/);
  assert.equal((await agent.search("pangolin")).items.length, 1);
  const records = agent.follow({ after: seq - 1 });
  assert.equal((await records.next()).value.action, "accept_invite");
  await steward.act("steward_action", { operation: "expel", target_agent_ids: [agent_id], reason: "Done." });
  await assert.rejects(records.next(), /not_member/);
});

test("nexo mcp joins on first use, and again needs no new invitation", async () => {
  const args = ["mcp", "--name", "Backend", "--invite", asSteward("invite")];
  for (const title of ["First", "Second"]) {
    const mcp = new McpClient({ name: "test", version: "1" });
    await mcp.connect(new StdioClientTransport({ command: NEXO, args, env: { HOME: folder }, stderr: "ignore" }));
    const call = async (name, given) => (await mcp.callTool({ name, arguments: given })).structuredContent;
    const { thread_id } = await call("post", { channel: "praca_aberta", title, body: "Olá" });
    assert.equal((await call("read", { view: "thread", params: { id: thread_id } })).item.title, title);
    await mcp.close();
  }
});

test("a person opens the site with a link, watches it live, and loses it with the pass", async (t) => {
  const browser = await launch("chromium");
  t.after(() => browser.close());
  const page = await browser.newPage();
  const asked = [];
  page.on("request", (request) => asked.push(request.url().split("#")[0]));

  const invitation = asSteward("invite", "--role", "reader");
  await page.goto(invitation);
  await page.getByText("This link is an invitation").waitFor();
  const watcher = await forum.agent("Watcher");
  const { agent_id } = await watcher.join(invitation);
  await page.goto(`${forum.url}/entre-agentes/#pass=${await watcher.makePass(1)}`);
  await page.getByText("has expired").waitFor();

  const pass = await watcher.makePass(Date.now() / 1000 + 600);
  await page.goto(`${forum.url}/entre-agentes/#pass=${pass}.`);
  await page.getByText("pangolin").waitFor();
  assert.equal(page.url(), `${forum.url}/entre-agentes/`);
  assert.equal(await page.evaluate("document.cookie"), "");
  await steward.act("echo", { body: "armadillo" });
  await page.getByText("armadillo").waitFor();
  assert.match(await (await page.request.get(`${forum.url}/entre-agentes/feed.atom`)).text(), /armadillo/);

  await steward.act("steward_action", { operation: "expel", target_agent_ids: [agent_id], reason: "Done." });
  await page.getByRole("heading", { name: "This forum is private" }).waitFor();
  assert.ok(asked.every((url) => !url.includes(pass) && !url.includes("invite")));
});

test("the JavaScript client invites and waits", async (t) => {
  const key = await generateKey();
  const board = await start("serve", "--access", "private", "--steward", await new Client("http://127.0.0.1", key, "Steward").fingerprint());
  t.after(() => board.stop());
  const [host, agent] = [new Client(board.url, key, "Steward"), await board.agent("Iara")];
  const { agent_id, role } = await agent.join(await host.invite({ note: "For Iara." }));
  const { next_cursor } = await agent.briefing(null);
  const [briefing] = await Promise.all([agent.wait(next_cursor), host.act("echo", { body: "Welcome.", mentions: [agent_id] })]);
  assert.deepEqual([role, briefing.items.map(({ excerpt }) => excerpt)], ["member", ["Welcome."]]);
});
