import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect } from "@playwright/test";

export const binary = () => resolve(process.env.GARNISH_BINARY as string);

async function freeAddresses(count: number): Promise<string[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const addresses = servers.map((server) => `127.0.0.1:${(server.address() as AddressInfo).port}`);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return addresses;
}

/** Runs `garnish playground` in a folder of its own, with these further settings and variables. */
export async function startPlayground(settings: Record<string, string>, variables: Record<string, string> = {}) {
  const folder = mkdtempSync(join(tmpdir(), "garnish-playground-"));
  const [address, broker] = await freeAddresses(2);
  const lines = Object.entries({ "console.listen": address, ...settings }).map(
    ([key, value]) => `garnish.${key}=${value}\n`,
  );
  writeFileSync(join(folder, "application.properties"), lines.join(""));

  const child = spawn(binary(), ["playground", "--broker-listen", broker], {
    cwd: folder,
    env: variables,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (chunk) => {
    log += chunk;
  });
  const stop = async () => {
    child.kill();
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };

  const url = `http://${address}`;
  try {
    await expect(async () => expect((await fetch(`${url}/readyz`)).status, log).toBe(200)).toPass({
      timeout: 60_000,
      intervals: [200],
    });
  } catch (error) {
    await stop();
    throw error;
  }
  return { url, broker, folder, stop };
}
