// What users of the last release wrote or stored. The files in released/ are that release's own, and never change.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { parseWinners } from "../../runtime/tuning/winners.ts";
import { checkKernel, example } from "../harness/check-kernel.ts";
import { publicNames } from "./public-names.ts";

const released = (name) => readFileSync(`test/pipeline/released/${name}`, "utf8");

it("keeps every export, op, pass and flag", async () => {
  const today = new Set(await publicNames("."));
  expect(
    released("names.txt")
      .trim()
      .split("\n")
      .filter((name) => !today.has(name)),
  ).toEqual([]);
});

// To change one, first copy it to released/ and run the copy.
it("still runs the release's examples, byte for byte, in the tests of the examples", () => {
  const sums = released("examples.sha256");
  const sumOf = (path) => `${createHash("sha256").update(readFileSync(path)).digest("hex")}  ${path}\n`;
  expect(
    sums
      .match(/examples\/\S+/g)
      .map(sumOf)
      .join(""),
  ).toBe(sums);
});

it("passes the tests of the release's quant plugin", { timeout: 120_000 }, () => {
  const run = spawnSync("node", ["dist/tile-lit.js", "test/pipeline/released/quant/test"], {
    encoding: "utf8",
  });
  expect(run).toMatchObject({ status: 0, stdout: expect.stringContaining("2 passed") });
});

const winners = parseWinners(released("tuning.yaml"), "tuning.yaml");

it.each([...new Set(winners.map(({ options }) => JSON.stringify(options)))])(
  "compiles a right kernel with the tuned %s",
  (options) => {
    checkKernel(example("gemm"), {
      target: "sm_90a",
      passOptions: JSON.parse(options),
      args: { A: "random:264x136", B: "random:264x136", C: "zeros:264x264" },
      // The options were chosen for other tile sizes than the example has.
      allowSlowCode: true,
    });
  },
);
