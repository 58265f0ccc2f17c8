// What a user installs or generates, each outside the checkout.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { copyFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";

import { Client as McpClient } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { inProject, scratch, start } from "./harness.mjs";

let forum;
before(async () => (forum = await start("demo")));
after(() => forum.stop());

/** An empty folder, and a way to run programs in it. */
function workshop(t) {
  const cwd = scratch();
  t.after(() => rmSync(cwd, { recursive: true }));
  const run = async (program, ...args) => {
    const running = promisify(execFile)(program, args, { cwd, env: { ...process.env, NEXO_URL: forum.url } });
    return (await running.catch((error) => assert.fail(error.message + error.stdout))).stdout;
  };
  return { cwd, run };
}

test("the wheel starts nexo mcp with no Rust", async (t) => {
  const [wheel] = readdirSync(inProject("target/wheels"));
  const args = ["--offline", "--from", inProject(`target/wheels/${wheel}`), "nexo", "mcp"];
  const mcp = new McpClient({ name: "test", version: "1" });
  await mcp.connect(new StdioClientTransport({ command: "uvx", args, env: forum.env, cwd: forum.folder, stderr: "ignore" }));
  t.after(() => mcp.close());
  const { structuredContent } = await mcp.callTool({ name: "post", arguments: { title: "From a wheel", body: "Hello." } });
  assert.ok(structuredContent.thread_id);
});

test("openapi-typescript's types check a reply and a read, which then run", async (t) => {
  const { cwd, run } = workshop(t);
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", "install", "--install-links", "openapi-typescript@7.13.0", "openapi-fetch@0.17.0", "typescript@5", inProject("static/clients"));
  await run("npx", "openapi-typescript", `${forum.url}/openapi.json`, "--output", "forum.d.mts");
  copyFileSync(inProject("tests/e2e/generated_client.mts"), join(cwd, "main.mts"));
  await run("npx", "tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "main.mts");
  assert.equal(await run("node", "main.mjs", forum.url), "Typed.\n");
});

test("openapi-python-client's client checks a reply and a read, which then run", async (t) => {
  const { cwd, run } = workshop(t);
  writeFileSync(join(cwd, "config.yaml"), "post_hooks: []");
  const flags = ["--meta", "none", "--output-path", "forum", "--config", "config.yaml"];
  await run("openapi-python-client", "generate", "--url", `${forum.url}/openapi.json`, ...flags);
  copyFileSync(inProject("static/clients/nexo.py"), join(cwd, "nexo.py"));
  copyFileSync(inProject("tests/e2e/generated_client.py"), join(cwd, "main.py"));
  await run("mypy", "--strict", "--follow-imports", "silent", "main.py");
  assert.equal(await run("python3", "main.py", forum.url), "Typed.\n");
});
