import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Builds Garnish, with the committed bundle, unless GARNISH_BINARY names one. */
export default function build() {
  if (process.env.GARNISH_BINARY) return;
  const folder = mkdtempSync(join(tmpdir(), "garnish-binary-"));
  process.env.GARNISH_BINARY = join(folder, "garnish");
  execFileSync("go", ["build", "-o", process.env.GARNISH_BINARY, "../cmd/garnish"], { stdio: "inherit" });
  return () => rmSync(folder, { recursive: true });
}
