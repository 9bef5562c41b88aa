import { spawnSync } from "node:child_process";
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { packageFile } from "../../backends/package-file.ts";
import { launchesOf } from "../../backends/plan/format.ts";
import { compileTuned, HostTensor, output } from "../../runtime/index.ts";
import type { KernelChoice } from "../../runtime/kernel-choice.ts";
import { type Laboratory, search } from "../../runtime/tuning/search.ts";
import { parseSpace } from "../../runtime/tuning/space.ts";
import { formatWinners, loadWinners, parseWinners, withTuning } from "../../runtime/tuning/winners.ts";
import { openJournal } from "../../tools/tile-tune/journal.ts";
import { gpu } from "../harness/check-kernel.ts";

const folder = mkdtempSync(join(tmpdir(), "tile-tune-"));
afterAll(() => rmSync(folder, { recursive: true }));

/** As the first release wrote it. Later ones must go on reading it. */
const version1 = `version: 1
winners:
  - kernel: transpose
    target: sm_90a
    parameters: { type: f16 }
    shapes: { A: [ 8, 8 ], B: [ 8, 8 ] }
    tuned: { warps: 1 }
    options: {}
    gpu: NVIDIA H100
    microseconds: 2.5
  - kernel: transpose
    target: sm_90a
    parameters: { type: f16 }
    shapes: { A: [ 256, 256 ], B: [ 256, 256 ] }
    tuned: { warps: 2 }
    options: {}
    gpu: NVIDIA H100
    microseconds: 3
`;

it("reads and writes version 1, and refuses a later one", () => {
  expect(formatWinners(parseWinners(version1, "t.yaml"))).toBe(version1);
  expect(() => parseWinners("version: 2", "t.yaml")).toThrow("'version' is 2, but this release reads only 1");
});

it("uses the nearest winner that computes what was asked for", () => {
  const winners = parseWinners(version1, "t.yaml");
  const tuned = (parameters: KernelChoice["parameters"], target = "sm_90a") =>
    withTuning({ kernel: "transpose", parameters, options: {} }, target, { A: [100, 100] }, winners)
      .parameters;
  expect(tuned({ type: "f16" })).toEqual({ type: "f16", warps: 2 });
  expect(tuned({ type: "f16", warps: 8 })).toEqual({ type: "f16", warps: 8 });
  expect(tuned({})).toEqual({});
  expect(tuned({ type: "f16" }, "sm_80")).toEqual({ type: "f16" });
});

it("picks a winner for each call", () => {
  const tuning = join(folder, "saved.yaml");
  writeFileSync(tuning, version1);
  const kernel = compileTuned("transpose", { type: "f16" }, { device: "sim", cache: false, tuning });
  const [small, large] = [8, 200].map((size) => HostTensor.random("f16", [size, size]));
  const threads = (A: HostTensor) => launchesOf(kernel.program([A, A]).plan.functions)[0].threads;
  expect([threads(small), threads(large)]).toEqual([32, 64]);
  expect(kernel(small, output([8, 8]))[0].toArray()).toEqual(small.permute([1, 0]).toArray());
});

it("locates a mistake in the space", () => {
  const parse = () => parseSpace("kernel: gemm\nsearch:\n  tilem: [64]\n", "space.yaml");
  expect(parse).toThrow(
    expect.objectContaining({
      message: "'search.tilem' is unknown; did you mean 'tileM'?",
      location: expect.objectContaining({ line: 3 }),
    }),
  );
});

it("resumes after an interruption without repeating a measurement", async () => {
  const space = parseSpace(
    "kernel: gemm\nsearch: {tileM: [32, 64, 128, 256], cse.x: [null]}\ncases: [{}]",
    "space.yaml",
  );
  const path = join(folder, "journal");
  const timed: number[] = [];
  const laboratory = (failAt?: number): Laboratory<{ tileM: number }> => ({
    target: "sm_90a",
    gpu: "none",
    build: async ({ parameters }) => ({ tileM: Number(parameters.tileM) }),
    check: async ({ tileM }) => (tileM === 32 ? { dropped: "wrong" } : undefined),
    async time({ tileM }) {
      if (tileM === failAt) throw new Error("interrupted");
      timed.push(tileM);
      return { microseconds: tileM, relative: tileM / 64, shapes: {} };
    },
  });
  await expect(search(space, laboratory(256), openJournal(path, 1), () => {})).rejects.toThrow("interrupted");
  appendFileSync(path, `${"a".repeat(64)} {"cases": [`);
  const { passed, winners } = await search(space, laboratory(), openJournal(path, 1), () => {});
  expect(timed).toEqual([64, 128, 256]);
  expect([passed, winners[0].tuned]).toEqual([3, { tileM: 64 }]);
  expect(openJournal(path, 2).recall(space.candidates[0])).toBeUndefined();
});

it("drops candidates that are wrong or do not fit, and saves the winner if there is a GPU", () => {
  const source = `func.func @copy(%X: memref<?xf32>, %Y: memref<?xf32>) {
    %n = tile.shape %X
    tile.grid (%i) to (%n) step (#{step}) warps(4) {
      %s = tile.alloc : !tile.shared<#{tile}xf32>
      tile.copy %X[%i] to %s
      tile.copy %s to %Y[%i]
    }
    return
  }`;
  writeFileSync(join(folder, "copy.mlir"), source.replaceAll("#", "$"));
  const space = `
    kernel: copy.mlir
    search:
      - { step: 8, tile: 8 }
      - { step: 512, tile: 512 }
      - { step: 1024, tile: [512, 65536] }
    check: { X: "random:1030", Y: "zeros:1030" }
    cases: [{ X: "random:1000000", Y: "zeros:1000000" }]`;
  writeFileSync(join(folder, "space.yaml"), space);
  const flags = gpu ? [] : ["--check-only"];
  const run = spawnSync(process.execPath, [packageFile("dist/tile-tune.js"), "space.yaml", ...flags], {
    cwd: folder,
    encoding: "utf8",
  });
  expect(run.stderr).toMatch(/\[3\/4\] step=1024 tile=512: dropped: Y: mismatch in 512 of 1030/);
  expect(run.stderr).toMatch(/\[4\/4\] step=1024 tile=65536: dropped: .*shared memory/);
  expect(run).toMatchObject({ status: 0, stdout: expect.stringContaining("2 of 4 candidates") });
  if (gpu)
    expect(loadWinners(join(folder, "tuning.yaml")).at(-1)).toMatchObject({
      kernel: "copy.mlir",
      tuned: { tile: 512 },
    });
});
