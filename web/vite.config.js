import { defineConfig } from "vitest/config";

export default defineConfig({
  build: {
    // The console's content security policy allows no data: fonts.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1200,
    reportCompressedSize: false,
    license: { fileName: "licenses.md" },
    // Libraries get their own files, so that a change to the console rewrites little of the committed bundle.
    rolldownOptions: {
      // Libraries say "use client" for the sake of server rendering, which this page has none of.
      checks: { moduleLevelDirective: false },
      output: {
        codeSplitting: {
          groups: [
            { name: "editor", test: /@codemirror|@lezer/ },
            { name: "libraries", test: /node_modules/ },
          ],
        },
      },
    },
  },
  server: {
    proxy: {
      "/api": { target: "http://127.0.0.1:8888" },
    },
  },
  test: { include: ["src/**/*.test.ts"] },
});
