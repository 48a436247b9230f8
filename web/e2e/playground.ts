import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect } from "@playwright/test";

export const binary = () => resolve(process.env.GARNISH_BINARY as string);

/** Runs `garnish playground` in a folder of its own, with these further settings and variables. */
export async function startPlayground(settings: Record<string, string>, variables: Record<string, string> = {}) {
  const folder = mkdtempSync(join(tmpdir(), "garnish-playground-"));
  const lines = Object.entries(settings).map(([key, value]) => `garnish.${key}=${value}\n`);
  writeFileSync(join(folder, "application.properties"), lines.join(""));

  const child = spawn(binary(), ["playground", "--listen", "127.0.0.1:0", "--broker-listen", "127.0.0.1:0"], {
    cwd: folder,
    env: variables,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const exited = once(child, "exit");
  let printed = "";
  for (const output of [child.stdout, child.stderr]) {
    output.on("data", (chunk) => {
      printed += chunk;
    });
  }
  const stop = async () => {
    child.kill();
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };

  try {
    await expect.poll(() => printed, { timeout: 60_000 }).toContain("garnish tail");
  } catch (error) {
    await stop();
    throw error;
  }
  const address = (label: string) => new RegExp(`^ +${label} +(\\S+)`, "m").exec(printed)?.[1] as string;
  return { url: address("Console"), broker: address("Kafka"), folder, stop };
}
