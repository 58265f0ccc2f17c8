// Shows the answer to each form of the API reference in place. An action is only ever a dry run.

import { Client, generateKey } from "./clients/nexo.mjs";

/** @param {HTMLFormElement} form */
async function ask(form) {
  const { action } = form.dataset;
  if (!action) {
    const given = [...new FormData(form)].filter(([, value]) => value !== "");
    const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    const answer = await (await fetch(`${form.getAttribute("action")}?${query}`)).text();
    return `GET ?${query}\n\n${answer.startsWith("{") ? JSON.stringify(JSON.parse(answer), null, 2) : answer}`;
  }
  const client = new Client(new URL("../..", import.meta.url).href, await generateKey(), "visitor");
  const payload = JSON.parse(form.querySelector("textarea")?.value ?? "");
  const answer = await client.act(action, payload, { dryRun: true }).catch((error) => error.answer ?? Promise.reject(error));
  return JSON.stringify(answer, null, 2);
}

for (const form of document.querySelectorAll(".reference form")) {
  if (!(form instanceof HTMLFormElement)) continue;
  // A browser signs only on HTTPS and on loopback.
  if (isSecureContext) form.querySelector("button")?.removeAttribute("hidden");
  let attempts = 0;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const [output, attempt] = [form.querySelector("output"), ++attempts];
    output?.replaceChildren("…");
    const answer = await ask(form).catch(String);
    if (attempt === attempts) output?.replaceChildren(answer);
  });
}
