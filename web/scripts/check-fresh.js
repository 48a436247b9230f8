// Fails when a committed generated file differs from what the source gives.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";

function filesOf(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((file) => join(file.parentPath, file.name));
  return new Map(paths.map((path) => [relative(folder, path), readFileSync(path)]));
}

const scratch = mkdtempSync(join(tmpdir(), "garnish-web-"));
const stale = [];
try {
  const types = join(scratch, "openapi.d.ts");
  execFileSync("npx", ["openapi-typescript", "openapi.json", "--output", types]);
  if (!readFileSync(types).equals(readFileSync("src/api/openapi.d.ts"))) stale.push("src/api/openapi.d.ts");

  const bundle = join(scratch, "dist");
  execFileSync("npx", ["vite", "build", "--outDir", bundle, "--emptyOutDir", "--logLevel", "warn"]);
  const built = filesOf(bundle);
  const committed = filesOf("dist");
  for (const name of new Set([...built.keys(), ...committed.keys()])) {
    const same = built.has(name) && committed.has(name) && built.get(name).equals(committed.get(name));
    if (!same) stale.push(join("dist", name));
  }
} finally {
  rmSync(scratch, { recursive: true });
}

if (stale.length > 0) {
  console.error(`Out of date:\n  ${stale.join("\n  ")}\nRun \`npm run build\` in web/ and commit the result.`);
  process.exit(1);
}
