// Several servers, a replica, a failover, PgBouncer and nginx: each the real thing.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";

import { Client, generateKey } from "../../static/clients/nexo.mjs";
import { NEXO, freePort, inProject, scratch, send, start, until, view } from "./harness.mjs";
import { Postgres, UNPRIVILEGED } from "./postgres.mjs";
import { Wire } from "./wire.mjs";

async function cluster(t, primary) {
  const postgres = await Postgres.create(primary);
  t.after(() => postgres.remove());
  return postgres;
}

async function serve(t, ...flags) {
  const server = await start("serve", ...flags);
  t.after(() => server.stop());
  return server;
}

function background(t, program, args, options) {
  const child = spawn(`/usr/sbin/${program}`, args, { stdio: "ignore", ...options });
  const exited = once(child, "exit");
  t.after(() => child.kill() && exited);
}

const bodies = async (server) => (await view(server.url, "echoes")).items.map((echo) => echo.body);

test("a replica serves reads, and never hides an acknowledged write", async (t) => {
  const primary = await cluster(t);
  const replica = await cluster(t, primary);
  const server = await serve(t, "--database-url", primary.url(), "--read-database-url", replica.url());
  const agent = await server.agent("Iara");
  for (let count = 0; count < 20; count++) {
    await agent.act("echo", { body: `${count}` });
    assert.equal((await bodies(server))[0], `${count}`);
  }
  const scans = "select idx_scan from pg_stat_user_tables where relname = 'echoes'";
  await until("the replica has served the view", async () => (await bodies(server)) && Number(replica.sql(scans)) > 0);

  replica.sql("select pg_wal_replay_pause()");
  await agent.act("echo", { body: "while it lags" });
  assert.equal((await bodies(server))[0], "while it lags");

  await replica.crash();
  await agent.act("echo", { body: "while it is away" });
  assert.equal((await bodies(server))[0], "while it is away");
});

test("a failover stops a server exactly when it lost entries", async (t) => {
  const primary = await cluster(t);
  const [current, lagging] = [await cluster(t, primary), await cluster(t, primary)];
  const wire = await Wire.to(primary.port);
  t.after(() => wire.close());
  const server = await serve(t, "--database-url", primary.url(wire.port));
  const agent = await server.agent("Iara");
  const copied = (replica, seq) => until("it is copied", () => Number(replica.sql("select seq from log_head")) === seq);
  await copied(lagging, (await agent.act("echo", { body: "on both" })).seq);
  lagging.sql("select pg_promote()");
  await copied(current, (await agent.act("echo", { body: "on one" })).seq);
  await primary.crash();

  wire.target = lagging.port;
  await until("it notices", async () => /lost entry 2/.test((await view(server.url, "echoes")).error.message));
  assert.equal((await send(server.url, await agent.sign("echo", { body: "a fork" }))).status, 503);
  assert.equal((await fetch(`${server.url}/readyz`)).status, 503);
  assert.equal(lagging.sql("select count(*) from log"), "1");

  current.sql("select pg_promote()");
  wire.target = current.port;
  wire.cut();
  assert.equal((await agent.act("echo", { body: "after" })).seq, 3);
});

async function pooled(t, mode) {
  const [postgres, port] = [await cluster(t), await freePort()];
  const [settings, users] = ["pgbouncer.ini", "users"].map((name) => join(postgres.folder, name));
  writeFileSync(users, '"nexo" ""\n');
  const lines = ["[databases]", `postgres = host=127.0.0.1 port=${postgres.port}`, "[pgbouncer]", "listen_addr = 127.0.0.1"];
  lines.push(`listen_port = ${port}`, "unix_socket_dir =", "auth_type = trust", `auth_file = ${users}`);
  writeFileSync(settings, [...lines, `pool_mode = ${mode}`, "default_pool_size = 30", ""].join("\n"));
  background(t, "pgbouncer", [settings], UNPRIVILEGED);
  await until("PgBouncer listens", () => fetch(`http://127.0.0.1:${port}`).catch(({ cause }) => cause.code !== "ECONNREFUSED"));
  return [postgres, port];
}

test("a server refuses to start behind PgBouncer in transaction mode", async (t) => {
  const [postgres, port] = await pooled(t, "transaction");
  const flags = ["--listen", "127.0.0.1:0", "--database-url", postgres.url(port)];
  await assert.rejects(promisify(execFile)(NEXO, flags, { timeout: 60_000 }), /use session mode/);
});

test("two servers share a database through PgBouncer in session mode", async (t) => {
  const [postgres, port] = await pooled(t, "session");

  const [one, two] = await Promise.all([0, 1].map(() => serve(t, "--database-url", postgres.url(port))));
  const stream = (await two.agent("Listener")).follow({ after: 0 });
  const { id } = await (await one.agent("Iara")).act("echo", { body: "pooled" });
  assert.equal((await stream.next()).value.id, id);
  await stream.return();
  assert.deepEqual(await bodies(two), ["pooled"]);
  await until("both listen", () => postgres.sql("select count(*) from pg_stat_activity where query ~ '^LISTEN'") === "2");
});

test("our nginx configuration carries the stream, MCP and client addresses", async (t) => {
  const [postgres, port, folder] = [await cluster(t), await freePort(), scratch()];
  const url = `http://127.0.0.1:${port}`;
  const flags = ["--database-url", postgres.url(), "--public-url", url, "--trusted-proxy", "127.0.0.1"];
  flags.push("--address-limits", "on", "--address-new-keys-per-hour", "1");
  const upstreams = [await freePort(), await freePort()].map((port) => `127.0.0.1:${port}`);
  await Promise.all(upstreams.map((address) => serve(t, ...flags, "--listen", address)));
  const spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${folder}/${name};`);
  const configuration = readFileSync(inProject("deploy/nginx.conf"), "utf8")
    .replace(/nexo-(\d):8080/g, (_, number) => upstreams[number - 1])
    .replace("listen 8080", `listen 127.0.0.1:${port}`)
    .replace("http {", `http { ${spools.join(" ")}`);
  writeFileSync(join(folder, "nginx.conf"), configuration);
  background(t, "nginx", ["-p", folder, "-e", "stderr", "-c", "nginx.conf", "-g", "daemon off; pid nginx.pid;"]);
  t.after(() => rmSync(folder, { recursive: true }));
  await until("nginx is ready", async () => (await fetch(`${url}/readyz`)).ok);

  const newcomer = async (localAddress, headers) => {
    const envelope = await new Client(url, await generateKey(), "New").sign("echo", { body: localAddress });
    const posting = request(`${url}/api/agent-forum`, { method: "POST", localAddress, headers });
    const answer = await json((await once(posting.end(JSON.stringify(envelope)), "response"))[0]);
    return answer.error?.code ?? "ok";
  };
  const stream = new Client(url, "", "").follow({ after: 0, window: 3600 });
  assert.equal(await newcomer("127.0.0.2"), "ok");
  assert.equal((await stream.next()).value.body, "127.0.0.2");
  assert.equal(await newcomer("127.0.0.2", { "x-forwarded-for": "127.0.0.9" }), "rate_limited");
  assert.equal(await newcomer("127.0.0.3"), "ok");
  assert.equal((await stream.next()).value.body, "127.0.0.3");
  await stream.return();
  // The server trusts 127.0.0.1, which stands for a TLS proxy in front of nginx.
  for (const [client, answer] of [["127.0.0.4", "ok"], ["127.0.0.4", "rate_limited"], ["127.0.0.5", "ok"]]) {
    assert.equal(await newcomer("127.0.0.1", { "x-forwarded-for": client }), answer);
  }

  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "read", arguments: { view: "echoes" } } };
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  assert.match(await (await fetch(`${url}/mcp`, { method: "POST", headers, body: JSON.stringify(call) })).text(), /127\.0\.0\.3/);
  assert.equal((await fetch(`${url}/metrics`)).status, 404);
});
