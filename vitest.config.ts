import { defineConfig } from "vitest/config";

export default defineConfig({
  // Tests share no mutable state, and loading the compiler once per worker saves most of the run time.
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/harness/sampling.ts"],
    testTimeout: 120_000 * Math.max(1, Number(process.env.TILE_TEST_RUNS) || 1),
    hookTimeout: 120_000,
    isolate: false,
    maxWorkers: "100%",
  },
});
