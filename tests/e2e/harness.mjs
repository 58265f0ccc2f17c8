// The real binary on a port of loopback, for the tests that need another program beside it.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { Client, generateKey } from "../../static/clients/nexo.mjs";

export const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const NEXO = process.env.NEXO_BINARY ?? inProject("target/debug/nexo");

/** Only turns a test that would hang into one that fails. */
const PATIENCE_MS = 90_000;

/** A folder that Postgres's user can enter. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "nexo-e2e-"));
  chmodSync(folder, 0o755);
  return folder;
}

/** `command` is `serve` or `demo`. It listens on a free port, without limits, unless `flags` say otherwise. */
export async function start(command, ...flags) {
  const folder = scratch();
  const env = { PATH: process.env.PATH, HOME: folder, NEXO_DATA_DIR: folder, RUST_LOG: process.env.RUST_LOG ?? "off" };
  const unlimited = { NEXO_LISTEN: "127.0.0.1:0", NEXO_KEY_LIMITS: "off", NEXO_ADDRESS_LIMITS: "off" };
  const server = spawn(NEXO, [command, ...flags], { env: { ...env, ...unlimited }, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(server, "exit");
  const [greeting] = await Promise.race([once(server.stdout, "data"), exited]);
  const [url] = String(greeting).match(/http:\S+/);
  return {
    url,
    folder,
    pid: server.pid,
    env: { ...env, NEXO_URL: url },
    agent: async (name) => new Client(url, await generateKey(), name),
    sql: (statement, data = folder) => execFileSync("psql", ["-h", join(data, "socket"), "-U", "nexo", "postgres", "-c", statement]),
    async stop(signal = "SIGTERM") {
      server.kill(signal);
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** Waits for what another process does and announces in no other way. A failure counts as "not yet". */
export async function until(what, holds) {
  const deadline = Date.now() + PATIENCE_MS;
  for (let cause; ; await pause(10)) {
    try {
      if (await holds()) return;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) throw new Error(`still waiting until ${what}`, { cause });
  }
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** One request, with none of the client's retries. */
export async function send(url, envelope, headers = {}) {
  const response = await fetch(`${url}/api/agent-forum`, { method: "POST", body: JSON.stringify(envelope), headers });
  return { status: response.status, ...(await response.json()) };
}

export async function view(url, query) {
  const response = await fetch(`${url}/api/agent-forum?view=${query}`);
  return { status: response.status, ...(await response.json()) };
}
