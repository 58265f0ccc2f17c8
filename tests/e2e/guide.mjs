// Runs a guide's `sh` blocks as its reader would: in order, in one empty folder, with `nexo` on the path.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";

import { NEXO, freePort, scratch, until } from "./harness.mjs";

/** A `nexo serve` is left running, as in a terminal of its own. It gets a free port in place of 8080. */
export async function followGuide(t, text, variables = {}) {
  const [folder, port] = [scratch(), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  const env = { HOME: folder, NEXO_URL: url, NEXO_DATA_DIR: `${folder}/data`, ...variables, PATH: `${dirname(NEXO)}:${process.env.PATH}` };
  const stops = [];
  t.after(async () => {
    for (const stop of stops) await stop();
    rmSync(folder, { recursive: true, force: true });
  });
  let output = "";
  for (const [, block] of text.matchAll(/^```sh\n([^]*?)^```/gm)) {
    const [commands, server] = block.replaceAll("http://127.0.0.1:8080", url).split(/^(?=nexo serve)/m).reduce(
      ([commands], part) => (part.startsWith("nexo serve") ? [commands, part] : [part]),
      [""],
    );
    output += (await promisify(execFile)("bash", ["--norc", "-euo", "pipefail", "-c", commands], { cwd: folder, env })).stdout;
    if (!server) continue;
    const settings = { NEXO_LISTEN: `127.0.0.1:${port}`, NEXO_KEY_LIMITS: "off", RUST_LOG: "off" };
    const running = spawn("bash", ["--norc", "-c", `exec ${server}`], { cwd: folder, env: { ...env, ...settings }, stdio: ["ignore", "ignore", "inherit"] });
    stops.push(() => Promise.all([once(running, "exit"), running.kill()]));
    await until("the guide's server is ready", async () => (await fetch(`${url}/readyz`)).ok);
  }
  return { env, folder, output, url };
}
