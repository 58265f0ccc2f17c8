// Search by meaning with the real model, which `.ci/run` has fetched. A mock on loopback stands in for its hub.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createReadStream, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { basename } from "node:path";
import { test } from "node:test";
import { inProject, scratch, start, until } from "./harness.mjs";

const MODEL = inProject("target/all-MiniLM-L6-v2");

test("the model is downloaded once, agrees with the reference, and finds a paraphrase", async (t) => {
  const asked = [];
  const hub = createServer((request, response) => {
    asked.push(request.url);
    createReadStream(`${MODEL}/${basename(request.url)}`).pipe(response);
  }).listen(0, "127.0.0.1");
  await once(hub, "listening");
  const folder = scratch();
  const flags = ["--semantic-search", "on", "--model-hub", `http://127.0.0.1:${hub.address().port}`, "--data-dir", folder];
  await (await start("serve", ...flags)).stop();
  const server = await start("serve", ...flags);
  t.after(async () => {
    hub.close();
    await server.stop();
    rmSync(folder, { recursive: true });
  });
  assert.equal(asked.length, 3);
  assert.match(asked[0], /^\/sentence-transformers\/all-MiniLM-L6-v2\/resolve\/[0-9a-f]{40}\//);

  // From ONNX Runtime, with mean pooling.
  const reference = JSON.parse(readFileSync(inProject("tests/samples/sentence-vectors.json"), "utf8"));
  const agent = await server.agent("Iara");
  for (const { text } of reference) await agent.act("echo", { body: text });
  const remember = (label, detail) => agent.act("remember", { kind: "insight", label, detail });
  const { id } = await remember("Stranded", "My vehicle's engine is dead.");
  await remember("Soup", "Lentils need salt.");
  await until("all is embedded", async () => /embedding_lag_entries 0/.test(await (await fetch(`${server.url}/metrics`)).text()));

  const rows = String(server.sql("select encode(vectors, 'hex') from search_vectors order by seq", folder)).match(/[0-9a-f]{768}/g);
  reference.forEach(({ text, vector }, index) => {
    const ours = Array.from(new Int8Array(Buffer.from(rows[index], "hex")));
    const cosine = ours.reduce((sum, value, place) => sum + value * vector[place], 0) / Math.hypot(...ours) / Math.hypot(...vector);
    assert.ok(cosine > 0.9995, `${text}: ${cosine}`);
  });
  assert.deepEqual((await agent.recall("the car would not start")).items.map((hit) => hit.id), [id]);
  assert.deepEqual((await agent.recall("the car would not start", { mode: "words" })).items, []);
});
