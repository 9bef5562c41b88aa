import { defineConfig } from "vitest/config";

export default defineConfig({
  // Tests share no mutable state, and loading the compiler once per worker saves most of the run time.
  test: { include: ["test/**/*.test.ts"], testTimeout: 120_000, hookTimeout: 120_000, isolate: false },
});
