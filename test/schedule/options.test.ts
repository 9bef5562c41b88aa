/** Each option of the schedule changes the kernel in the way that it says. */
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { optionFlag } from "../../pass-manager/index.ts";
import { loadModule, runPasses } from "../../pipelines/index.ts";
import { scheduleOptions } from "../../pipelines/schedule.ts";
import { printOp } from "../../syntax/index.ts";
import { example } from "../harness/check-kernel.ts";

function scheduled(source: string, options: string): string {
  const target = options.includes("target") ? "" : "target=sm_90a";
  const pipeline = `tile-schedule{${target} ${options}},tile-take-turns{target=sm_90a}`;
  return printOp(runPasses(loadModule(source), pipeline));
}
const [product, attention] = [example("gemm"), example("attention")];
const small = product
  .replaceAll("128x256", "128x128")
  .replaceAll("256x64", "128x64")
  .replace("(128, 256)", "(128, 128)");
const layernorm = readFileSync("bench/workloads/layernorm_backward.mlir", "utf8");

/** A pattern that the schedule has with the first setting of the option, and lacks with the second. */
const effects: Record<string, [source: string, has: string, lacks: string, pattern: RegExp]> = {
  stages: [product, "3", "2", /shared<3x128x64xbf16>/],
  specialize: [product, "true", "false", /tile\.role/],
  persistent: [product, "true", "false", /tile\.multiprocessors/],
  multicast: [product, "4", "1", /multicast\(15\)/],
  "multicast-axis": [product, "1", "0", /tma_load %A.*multicast/],
  // Half as many clusters.
  "raster-width": [product, "37", "0", /constant 19 /],
  staging: [product, "16384", "0", /tma_store/],
  "store-warp": [product, "true", "false", /warps\(9 to 10\)/],
  "hold-stores": [product, "true", "false", /iter_args.*tensor<128x64xbf16>/],
  overlap: [product, "true", "false", /wgmma_wait pending\(1\)/],
  "ping-pong": [attention, "true", "false", /take_turn/],
  "ping-pong-tiles": [small, "true", "false", /warps\(8 to 16\)/],
  "mma-warps": [product, "true target=sm_100a", "false target=sm_100a", /tcgen05\.commit %\w*empty/],
  pair: [product, "true target=sm_100a", "false target=sm_100a", /tcgen05\.mma.* pair/],
  "rescale-warps": [attention, "true target=sm_100a", "false target=sm_100a", /warps\(12 to 16\)/],
  "steal-work": [attention, "true target=sm_100a", "false target=sm_100a", /try_cancel/],
  "lag-maxima": [attention, "true target=sm_100a", "false target=sm_100a", /cmpf ole/],
  polynomials: [attention, "true target=sm_100a", "false target=sm_100a", /tile\.polynomial/],
  "split-k": [product, "2", "1", /memref\.alloc/],
  "stream-k": [product, "true", "false", /memref\.alloc/],
  "split-masks": [attention, "true", "false", /(exp2[\s\S]*){6}/],
  "fold-scales": [attention, "true", "false", /math\.fma.*\n.*math\.exp2/],
  "defer-sums": [attention, "true", "false", /tensor<128x8xf32>/],
  "evict-first": [product, "0", "", /evict\(first\)/],
  prefetch: [layernorm, "true", "false", /tma_load|cp_async/],
};

it.each(Object.keys(scheduleOptions).map(optionFlag))("heeds %s", (name) => {
  const [source, has, lacks, pattern] = effects[name];
  expect(pattern.test(scheduled(source, `${name}=${has}`))).toBe(true);
  expect(pattern.test(scheduled(source, `${name}=${lacks}`))).toBe(false);
});

describe.each([
  ["band", "raster-width", "37", product, ""],
  ["storer", "store-warp", "false", product, ""],
  ["teams", "ping-pong-tiles", "true", small, ""],
  ["issuers", "mma-warps", "false", product, "target=sm_100a"],
])("the released name %s", (retired, present, value, source, target) => {
  const expected = () => scheduled(source, `${present}=${value} ${target}`);

  it("works as an option", () => {
    expect(scheduled(source, `${retired}=${value} ${target}`)).toBe(expected());
  });

  it("works as an attribute", () => {
    const pinned = source.replace("warps(8)", `warps(8) attributes {tile.${retired} = ${value}}`);
    expect(scheduled(pinned, target)).toBe(expected());
  });
});
