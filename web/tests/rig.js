// Real results, a real server and Debian's Chromium.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BUILD = process.env.GPUWHY_BUILD_DIR ?? join(ROOT, "build");
export const CHROMIUM = process.env.CHROMIUM ?? "/usr/bin/chromium";
const GPUWHY = join(BUILD, "bin/gpuwhy");

export async function startRig() {
  const folder = mkdtempSync(join(tmpdir(), "gpuwhy-web-"));
  const options = { cwd: folder, env: { ...process.env, XDG_STATE_HOME: join(folder, ".state") } };
  const gpuwhy = (...words) => execFileSync(GPUWHY, words, { ...options, encoding: "utf8" });
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  const server = spawn(GPUWHY, ["serve", "--enable-server-profiling"], {
    ...options,
    stdio: ["ignore", "pipe", "ignore"],
  });
  for await (const line of createInterface(server.stdout)) if (line.includes("token=")) break;

  /** A new browser profile. `problems` gets its errors, and its requests to anywhere else. */
  async function open(url = gpuwhy("serve", "--new-url").trim()) {
    const page = await (await browser.newContext({ ignoreHTTPSErrors: true })).newPage();
    const problems = [];
    page.setDefaultTimeout(20_000);
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) problems.push(request.url());
    });
    await page.goto(url);
    return { page, problems, url };
  }

  async function stop() {
    await browser.close();
    server.kill();
    await once(server, "exit");
    rmSync(folder, { recursive: true });
  }
  return { folder, gpuwhy, open, stop };
}
