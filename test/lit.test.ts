import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, describe, it } from "vitest";
import { findTests, isFailure, runTest } from "../tools/tile-lit/runner.ts";

const scratchRoot = mkdtempSync(join(tmpdir(), "tile-lit-"));
afterAll(() => rmSync(scratchRoot, { recursive: true }));

describe("lit", () => {
  for (const [index, test] of ["test/lit", "plugins/quant/test", "plugins/warp/test", "plugins/tilelang/test"]
    .flatMap(findTests)
    .entries()) {
    it(test.name, async ({ skip, expect }) => {
      const scratch = join(scratchRoot, String(index));
      const { verdict, output } = await runTest(test, { commandFolder: resolve("dist"), scratch });
      if (verdict === "UNSUPPORTED" && !process.env.TILE_REQUIRE_ORACLES) skip(output);
      expect(isFailure(verdict) || verdict === "UNSUPPORTED", `${verdict}\n${output}`).toBe(false);
    });
  }
});
