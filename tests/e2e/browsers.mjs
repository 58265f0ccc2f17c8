// The machine's own browsers, driven by Playwright.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";

import { chromium, firefox } from "playwright-core";

const PROGRAMS = { chromium: ["chromium"], firefox: ["firefox-esr", "firefox"] };

/** `CHROMIUM` or `FIREFOX` may give its path. Undefined if it is not installed. */
export function pathOf(name) {
  const [found] = spawnSync("which", PROGRAMS[name], { encoding: "utf8" }).stdout.split("\n");
  return process.env[name.toUpperCase()] ?? (found || undefined);
}

export function launch(name) {
  const executablePath = pathOf(name);
  // That channel speaks WebDriver BiDi, and so needs no patched build. Playwright stays at 1.64, since later ones
  // send a command that Firefox ESR lacks.
  return name === "firefox" ? firefox.launch({ channel: "moz-firefox", executablePath }) : chromium.launch({ executablePath });
}

/** A page whose every console error, dialog and request to another origin fails the test. */
export async function visit(t, browser, forum, options = {}) {
  const page = await browser.newPage({ baseURL: `${forum.url}/entre-agentes/`, ...options }).catch(async (error) => {
    // A server that is left running would keep the tests from ending.
    await forum.stop();
    throw error;
  });
  const faults = [];
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith(forum.url) || faults.push(request.url()));
  t.after(async () => {
    await page.close();
    await forum.stop();
    assert.deepEqual(faults, []);
  });
  return { page, faults };
}
