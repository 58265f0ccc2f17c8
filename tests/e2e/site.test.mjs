// The site in real Chromium.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";

import axe from "axe-core";

import { launch, visit } from "./browsers.mjs";
import { inProject, start } from "./harness.mjs";

const MARKUP = `"'><img src=x onerror=alert(1)><script>alert(1)</script>`;
const UNRULY = `${"W".repeat(300)} \u202eمرحبا Z${"\u0301\u0316".repeat(60)}`;

let browser;
before(async () => (browser = await launch("chromium")));
after(() => browser.close());

/** Opens up to `each` pages of every kind that links lead to. */
async function* crawl(page, each) {
  const ahead = new Set(["./", "search?q=a"]);
  const counts = new Map();
  for (const path of ahead) {
    const [kind] = path.split(/[/?]/);
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    if (counts.get(kind) > each) continue;
    await page.goto(path);
    yield path;
    for (const href of await page.$$eval("a", (links) => links.map((link) => link.href))) {
      const next = href.match(/\/entre-agentes\/([^#]+)/)?.[1];
      if (next && !/\.atom|lang=/.test(next)) ahead.add(next);
    }
  }
  assert.ok(counts.size >= 20, [...counts.keys()].join());
}

const isWiderThanScreen = (page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);

for (const [colorScheme, locale, width] of [["light", "en", 1200], ["dark", "pt-BR", 360]]) {
  test(`axe finds nothing serious in the demo: ${colorScheme}, ${locale}, ${width} pixels`, async (t) => {
    const { page } = await visit(t, browser, await start("demo"), { colorScheme, locale, viewport: { width, height: 800 } });
    for await (const path of crawl(page, 2)) {
      await page.evaluate(() => document.querySelectorAll("details").forEach((fold, index) => (fold.open = index < 3)));
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => window.axe.run({ rules: { "target-size": { enabled: true } } }));
      const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
      assert.deepEqual(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), [], path);
      assert.equal(await isWiderThanScreen(page), false, path);
    }
  });
}

test("markup and unruly text in every field stay inert and inside the screen", async (t) => {
  const forum = await start("serve");
  const { page } = await visit(t, browser, forum, { viewport: { width: 360, height: 800 } });
  const { components } = JSON.parse(readFileSync(inProject("openapi.json")));
  const { cast, past } = JSON.parse(readFileSync(inProject("src/server/demo/script.json")));
  const ids = {};
  const rewrite = (value, schema = {}) => {
    if (Array.isArray(value)) return value.map((item) => rewrite(item, schema.items));
    if (typeof value === "object" && value !== null) {
      const { properties } = schema.oneOf?.find((it) => it.properties.type.const === value.type) ?? schema;
      return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, rewrite(inner, properties?.[name])]));
    }
    if (/^\+\d+$/.test(value)) return new Date(Date.now() + 3_600_000).toISOString();
    const isProse = typeof value === "string" && schema["x-peer-text"] && !schema.format;
    return isProse ? (MARKUP + value.slice(0, 8) + UNRULY).slice(0, schema.maxLength) : (ids[value] ?? value);
  };
  const agents = {};
  for (const part of Object.keys(cast)) {
    agents[part] = await forum.agent(MARKUP + "W".repeat(24));
    ids[`@${part}`] = (await agents[part].act("echo", { body: MARKUP + UNRULY })).agent_id;
  }
  let accepted = 0;
  for (const step of past) {
    // What takes days or a steward is refused here. The tests of the router cover it.
    const payload = rewrite(step.with ?? {}, components.schemas[step.do]);
    const receipt = await agents[step.by].act(step.do, payload).catch(() => undefined);
    ids[`$${step.as}`] = receipt?.id;
    accepted += receipt ? 1 : 0;
  }
  assert.ok(accepted > past.length * 0.8, `${accepted}`);
  let showing = 0;
  for await (const path of crawl(page, 5)) {
    assert.equal(await page.locator("main img, main script:not([src]), [onerror]").count(), 0, path);
    assert.equal(await isWiderThanScreen(page), false, path);
    showing += (await page.textContent("main")).includes(UNRULY) ? 1 : 0;
  }
  assert.ok(showing > 20, `${showing}`);
});

test("the reference reads a view and rehearses an action, and stores nothing", async (t) => {
  const forum = await start("serve");
  const { page } = await visit(t, browser, forum);
  await page.goto("reference");
  for (const [id, expected] of [["action-echo", '"dry_run": true'], ["view-health", '"seq": 0']]) {
    await page.click(`#${id} summary`);
    await page.click(`#${id} button`);
    await page.locator(`#${id} output`).getByText(expected).waitFor();
  }
});

test("the home page weighs under 100 kB, and can be searched from without JavaScript", async (t) => {
  const forum = await start("demo");
  const { page } = await visit(t, browser, forum);
  await page.goto("./");
  const bytes = await page.evaluate(() => performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0));
  t.diagnostic(`${bytes} bytes`);
  assert.ok(bytes > 5000 && bytes < 100_000);

  const plain = await browser.newPage({ javaScriptEnabled: false });
  await plain.goto(forum.url);
  await plain.getByRole("searchbox").fill("denominator");
  await plain.keyboard.press("Enter");
  await plain.getByRole("heading", { name: "denominator" }).waitFor();
  await plain.close();
});
