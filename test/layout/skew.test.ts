import { expect, it } from "vitest";
import { accumulatorFragment, along, registerLayout, SharedLayout } from "../../layout/index.ts";
import { planSkew, wavefronts } from "../../layout/skew.ts";
import { checkKernel } from "../harness/check-kernel.ts";

const lanes = (address) => Array.from({ length: 32 }, (_, lane) => address(lane));

it.each([
  ["consecutive words", (lane) => 4 * lane, 4, 1],
  ["one word", () => 0, 4, 1],
  ["a column", (lane) => 128 * lane, 4, 32],
  ["consecutive chunks", (lane) => 16 * lane, 16, 4],
  ["every fourth chunk", (lane) => 64 * lane, 16, 16],
])("counts the cycles of %s", (_, address, bytes, cycles) => {
  expect(wavefronts(lanes(address), bytes)).toBe(cycles);
});

it("has half of each quad of an f32 accumulator start half a slab further on", () => {
  const shared = new SharedLayout([16, 32], 4, 128);
  const skew = planSkew(accumulatorFragment, [along(0, 2, 8), along(1, 4, 8)], 8, "store", (at) =>
    shared.byteOffset(at),
  );
  expect(skew).toEqual({ laneMask: 2, step: along(1, 2, 16) });
});

it("leaves accesses without conflicts alone", () => {
  const layout = registerLayout(1).repeat("register", 0, 4).repeat("lane", 0, 32);
  expect(planSkew(layout, [along(0, 2, 128)], 16, "store", ([at]) => 4 * at)).toBeUndefined();
});

/** Through shared memory, stored in one layout and loaded in another. */
function selectsOf(shape, element, from, to) {
  const source = `
    !from = tensor<${shape}x${element}, #tile.layout<${from}>>
    !to = tensor<${shape}x${element}, #tile.layout<${to}>>
    func.func @f(%X: memref<${shape}x${element}> {tile.align = 16}, %Y: memref<${shape}x${element}> {tile.align = 16}) {
      tile.grid (%i) to (1) step (1) warps(1) {
        %buffer = tile.alloc : !tile.shared<${shape}x${element}>
        %x = tile.load %X : !from
        tile.store %x to %buffer
        %y = tile.load %buffer : !to
        tile.store %y to %Y
      }
      return
    }`;
  const { ptx } = checkKernel(source, { target: "sm_90a", tolerance: { rtol: 0, atol: 0 } });
  return ptx.match(/\bselp\./g)?.length ?? 0;
}

const rows = "rank = 2, register = [(4, 1, 1), (4, 0, 4)], lane = [(8, 1, 4), (4, 0, 1)], warp = []";
const pairs =
  "rank = 2, register = [(2, 1, 1), (2, 0, 8), (4, 1, 8)], lane = [(4, 1, 2), (8, 0, 1)], warp = []";
const chunks = "rank = 1, register = [(8, 0, 1), (4, 0, 256)], lane = [(32, 0, 8)], warp = []";
const runs = "rank = 1, register = [(32, 0, 1)], lane = [(32, 0, 32)], warp = []";

it("skews the store of pairs, at a select for each of 16 words, but not their load", () => {
  expect(selectsOf("16x32", "f32", pairs, rows)).toBeGreaterThanOrEqual(16);
  expect(selectsOf("16x32", "f32", rows, pairs)).toBe(0);
});

it("skews both the store and the load of long runs", () => {
  expect(selectsOf("1024", "f16", chunks, chunks)).toBe(0);
  expect(selectsOf("1024", "f16", runs, chunks)).toBeGreaterThanOrEqual(16);
  expect(selectsOf("1024", "f16", chunks, runs)).toBeGreaterThanOrEqual(16);
});
