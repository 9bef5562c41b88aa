import { expect, it } from "vitest";
import { checkKernel } from "../harness/check-kernel.ts";
import { kernel, named } from "./kernels.ts";

const target = "sm_100a";

const rowsOfWarps = "warp = [(4, 0, 32)]";
const layouts = {
  "32x32b": `register = [(24, 1, 1)], lane = [(32, 0, 1)], ${rowsOfWarps}`,
  "16x64b": `register = [(12, 1, 2), (2, 0, 16)], lane = [(2, 0, 8), (2, 1, 1), (8, 0, 1)], ${rowsOfWarps}`,
  "16x128b": `register = [(2, 0, 8), (6, 1, 4), (2, 0, 16)], lane = [(4, 1, 1), (8, 0, 1)], ${rowsOfWarps}`,
  "16x256b": `register = [(2, 1, 1), (2, 0, 8), (3, 1, 8), (2, 0, 16)], lane = [(4, 1, 2), (8, 0, 1)], ${rowsOfWarps}`,
  "16x32bx2": `register = [(12, 1, 1), (2, 0, 16)], lane = [(16, 0, 1), (2, 1, 12)], ${rowsOfWarps}`,
};
const names = Object.keys(layouts);

it.each(names.map((name, i) => [name, names[(i + 1) % names.length]]))(
  "stores by %s and loads by %s",
  (store, load) => {
    const type = (name) => `tensor<128x24xf32, #tile.layout<rank = 2, ${layouts[name]}>>`;
    const body = `%t = tmem.alloc : !tmem.buffer<128x24xf32>
    %in = tile.load %A : ${type(store)}
    tmem.store %in to %t
    %out = tmem.load %t : ${type(load)}
    tile.store %out to %B`;
    const { ptx } = checkKernel(kernel({ A: "128x24xf32", B: "128x24xf32" }, { warps: 4 }, body), { target });
    expect(ptx).toContain(`tcgen05.st.sync.aligned.${store}`);
    expect(ptx).toContain(`tcgen05.ld.sync.aligned.${load}`);
  },
);

// The part that is read back differs from the whole that was stored, so both must agree on every cell.
it.each(
  named([
    { type: "f32", buffer: "128x200", part: "128x7", at: "0, 190", warps: 4 },
    { type: "f32", buffer: "128x9", part: "128", at: "0, 4", sizes: "[128, 1]", warps: 8 },
    { type: "bf16", buffer: "128x192", part: "128x96", at: "0, 32", warps: 8 },
    { type: "f16", buffer: "128x13", part: "128x5", at: "0, 8", warps: 4 },
    { type: "i8", buffer: "256x48", part: "128x16", at: "128, 20", warps: 8 },
    { type: "f32", buffer: "64x48", part: "64x16", at: "0, 8", warps: 4 },
    { type: "f32", buffer: "64x7", part: "64x3", at: "0, 2", warps: 4 },
    { type: "bf16", buffer: "192x32", part: "128x16", at: "64, 16", warps: 12 },
    { type: "i32", buffer: "3x128x20", part: "2x128x10", at: "1, 0, 10", warps: 16 },
    { type: "f32", buffer: "2x256x64", part: "128x32", at: "%block, %row, %column", warps: 8 },
  ]),
)("moves %s", (_, { type, buffer, part, at, sizes = "", warps }) => {
  const body = `%t = tmem.alloc : !tmem.buffer<${buffer}x${type}>
    %row = arith.muli %block, %c128 : index
    %column = arith.muli %block, %c16 : index
    %in = tile.load %A : tensor<${buffer}x${type}>
    tmem.store %in to %t
    %out = tmem.load %t[${at}]${sizes} : tensor<${part}x${type}>
    tile.store %out to %B[%block]`;
  checkKernel(kernel({ A: `${buffer}x${type}`, B: `2x${part}x${type}` }, { warps, blocks: 2 }, body), {
    target,
  });
});

it.each(
  named([
    { type: "f32", shape: "128x20" },
    { type: "bf16", shape: "256x128" },
    { type: "i8", shape: "128x64" },
  ]),
)("copies %s from shared memory", (_, { type, shape }) => {
  const body = `%s = tile.alloc : !tile.shared<${shape}x${type}>
      %t = tmem.alloc : !tmem.buffer<${shape}x${type}>
      %done = mbarrier.alloc count(1) : !mbarrier.group<1>
      tile.copy %A to %s
      tcgen05.cp %s to %t
      tcgen05.commit %done[0]
      mbarrier.wait %done[0] parity(0)
      %out = tmem.load %t : tensor<${shape}x${type}>
      tile.store %out to %B`;
  checkKernel(kernel({ A: `${shape}x${type}`, B: `${shape}x${type}` }, { warps: 8 }, body), { target });
});

it.each([
  [2, 6],
  [5, 13],
])("reads on warps(%i to %i) what other warps stored", (first, end) => {
  const body = `%t = tmem.alloc : !tmem.buffer<128x32xf32>
    tile.role warps(0 to 4) {
      tile.copy %A to %t
    }
    tile.sync
    tile.role warps(${first} to ${end}) {
      tile.copy %t to %B
      tile.per_thread (%tid) {
        %number = arith.index_cast %tid : index to i32
        tile.set %number to %T[%tid]
      }
    }`;
  checkKernel(kernel({ A: "128x32xf32", B: "128x32xf32", T: "300xi32" }, { warps: end }, body), { target });
});
