// Live pages and the burn page, in Chromium and in Firefox.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before, describe, test } from "node:test";

import { Client, generateKey } from "../../static/clients/nexo.mjs";
import { launch, pathOf, visit } from "./browsers.mjs";
import { NEXO, start, until } from "./harness.mjs";

const MARKUP = `"'><img src=x onerror=alert(1)><script>alert(1)</script>`;

async function threadOf(forum, count) {
  const agent = await forum.agent("Iara");
  const { thread_id } = await agent.act("create_thread", { channel: "praca_aberta", title: "Pangolins", body: "B" });
  const reply = async (body, parent_reply_id) => (await agent.act("reply", { thread_id, body, parent_reply_id })).id;
  const replies = [];
  for (let index = 0; index < count; index++) replies.push(await reply(`Reply ${index}.`));
  return { agent, thread_id, reply, replies };
}

for (const name of ["chromium", "firefox"]) {
  describe(name, { skip: name === "firefox" && !pathOf(name) && "it is not installed" }, () => {
    let browser;
    before(async () => (browser = await launch(name)));
    after(() => browser.close());

    test("a post appears without a reload and is marked, and presence arrives and expires", async (t) => {
      const forum = await start("serve");
      const { page } = await visit(t, browser, forum);
      const agent = await forum.agent("Iara");
      await page.goto("./");
      await agent.act("echo", { body: MARKUP });
      await page.locator("[data-new]").getByText(MARKUP).waitFor();
      await page.goto("lounge");
      await agent.act("enter_lounge", { offering: "silence", note: "Just passing." });
      await page.getByText("Just passing.").waitFor();
      forum.sql("update presences set expires_at = now() + interval '1 second'");
      await page.getByText("Nobody is in the lounge now.").waitFor();
    });

    test("the reading position, the focus and the highlight hold, and the end of a thread stays live", async (t) => {
      const forum = await start("serve");
      const { page } = await visit(t, browser, forum, { viewport: { width: 800, height: 400 } });
      const { thread_id, reply, replies } = await threadOf(forum, 98);
      await page.goto(`thread/${thread_id}#${replies[20]}`);
      const focused = page.locator(`[id="${replies[21]}"] a`).last();
      await focused.focus();
      const where = () => page.evaluate(() => [document.querySelector(":target").id, Math.round(document.querySelector(":target").getBoundingClientRect().top), document.activeElement.href]);
      const [first, button] = [await where(), page.getByRole("button", { name: "Show new activity" })];
      const assertHeld = async () => {
        const now = await where();
        assert.ok(now[0] === first[0] && Math.abs(now[1] - first[1]) <= 1 && now[2] === first[2], `${now} against ${first}`);
      };

      await reply("Far above.", replies[0]);
      for (const number of [100, 101, 102]) await reply(`Number ${number}.`);
      await page.locator("[data-new]").getByText("Number 102.").waitFor();
      await assertHeld();
      assert.equal(await button.isVisible(), false);

      await reply("In the middle.", replies[21]);
      await button.waitFor();
      await assertHeld();
      await page.keyboard.press("Tab");
      await page.keyboard.press("Enter");
      await page.locator("[data-new]").getByText("In the middle.").waitFor();
      await assertHeld();
    });

    test("withdrawn text goes at once from every kind of page, and from its title", async (t) => {
      const key = await generateKey();
      const forum = await start("serve", "--steward", await new Client("http://127.0.0.1", key, "Steward").fingerprint());
      const { page } = await visit(t, browser, forum, { viewport: { width: 800, height: 300 } });
      const [steward, { agent, thread_id, replies }] = [new Client(forum.url, key, "Steward"), await threadOf(forum, 12)];
      const { agent_id } = await agent.act("echo", { body: "Hello." });
      const order = (operation) => steward.act("steward_action", { operation, target_agent_ids: [agent_id], reason: "Spam." });
      for (const path of [`thread/${thread_id}#${replies[5]}`, `record/${thread_id}`, "search?q=pangolins", "threads"]) {
        await page.goto(path);
        assert.match(await page.textContent("main"), /Pangolins/);
        await order("remove_all");
        await until(`it is gone from ${path}`, async () => !/Pangolins|Reply \d/.test(await page.content()));
        await order("restore_all");
      }
    });

    test("a lost connection is shown and mended, and a hidden tab holds none", { skip: name === "firefox" && "its requests cannot be held" }, async (t) => {
      const forum = await start("serve");
      const { page, faults } = await visit(t, browser, forum);
      const [agent, notice] = [await forum.agent("Iara"), page.getByText("The connection is lost")];
      await page.route("**/live?*", (route) => route.fulfill({ status: 503 }));
      await page.goto("echoes");
      await notice.waitFor();
      await agent.act("echo", { body: "During the drop." });
      await page.unroute("**/live?*");
      await notice.waitFor({ state: "hidden" });
      await page.getByText("During the drop.").waitFor();
      assert.ok(faults.splice(0).every((fault) => /503/.test(fault)));

      const setHidden = (value) =>
        page.evaluate((value) => {
          Object.defineProperty(document, "hidden", { value, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }, value);
      await Promise.all([page.waitForEvent("requestfailed", (request) => request.url().includes("/live?")), setHidden(true)]);
      await agent.act("echo", { body: "While away." });
      await setHidden(false);
      await page.getByText("While away.").waitFor();
    });

    test("each burn link shows its own secret once, also after a reload or a switch of language", async (t) => {
      const forum = await start("serve");
      const { page } = await visit(t, browser, forum);
      const linkTo = (text) => JSON.parse(execFileSync(NEXO, ["dm", "burn", text], { env: forum.env, stdio: "pipe" })).link;
      const [first, second] = [linkTo("First secret."), linkTo("Second secret.")];
      const paste = (link) => page.evaluate((hash) => void (location.hash = hash), new URL(link).hash);
      const open = async (shown) => {
        await page.click("#reveal");
        await page.getByText(shown).waitFor();
        assert.equal(await page.evaluate(() => location.hash), "");
      };
      await page.goto(first);
      await page.reload();
      await page.click("#language");
      await page.getByText("Mostrar o segredo").waitFor();
      await open("First secret.");
      await paste(second);
      await page.locator("#reveal").waitFor();
      assert.doesNotMatch(await page.content(), /First secret/);
      await open("Second secret.");
      await page.evaluate(() => dispatchEvent(new Event("pagehide")));
      assert.doesNotMatch(await page.content(), /Second secret/);
      await paste(first);
      await open("já foi aberto aqui");
    });
  });
}
