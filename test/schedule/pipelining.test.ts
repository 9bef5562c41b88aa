import { describe, expect, test } from "vitest";
import { checkKernel, checkRewrite, example, HostTensor } from "../harness/check-kernel.ts";
import { gemm, gemmArgs, pinned } from "./programs.ts";

/** A loop over the first %n rows of %X, with a shared row %s and a carried sum and row number. */
function rowLoop(body: string, stages: number, before = ""): string {
  return `
!row = tensor<32xi32>
func.func @rows(%X: memref<8x32xi32>, %order: memref<8xi32>, %Y: memref<8x32xi32>, %total: memref<32xi32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<32xi32>
    %zero = arith.constant dense<0> : !row
    ${before}
    %sum, %last = scf.for %k = %c0 to %n step %c1 iter_args(%acc = %zero, %at = %c0) -> (!row, index) {
      ${body}
      %next = arith.addi %acc, %x : !row
      %on = arith.addi %at, %c3 : index
      scf.yield %next, %on : !row, index
    } {tile.stages = ${stages}}
    tile.store %sum to %total
  }
  return
}`;
}

const order = [5, 0, 7, 7, 2, 1, 3, 6];
const counts = { args: { order, n: 8 }, moreArgs: [0, 1, 2, 3, 4].map((n) => ({ order, n })) };
const read = "%x = tile.load %s : !row";

describe("the iteration that is loaded ahead", () => {
  const loop = (type: string, bounds: string) => `
func.func @rows(%X: memref<?x32xi32> {tile.align = 16}, %total: memref<32xi32>, %from: ${type}, %to: ${type}) {
  %zero = arith.constant 0 : ${type}
  %one = arith.constant 1 : ${type}
  %rows:2 = tile.shape %X
  tile.grid (%block) to (1) step (1) warps(4) {
    %s = tile.alloc : !tile.shared<32xi32>
    %none = arith.constant dense<0> : tensor<32xi32>
    %sum = scf.for %k = ${bounds} step %one iter_args(%acc = %none) -> (tensor<32xi32>) ${type === "index" ? "" : `: ${type}`} {
      ${type === "index" ? "tile.copy %X[%k, 0] to %s" : `%i = arith.subi %k, %from : ${type}\n %row = arith.index_cast %i : ${type} to index\n tile.copy %X[%row, 0] to %s`}
      %x = tile.load %s : tensor<32xi32>
      %next = arith.addi %acc, %x : tensor<32xi32>
      scf.yield %next : tensor<32xi32>
    } {tile.stages = 4}
    tile.store %sum to %total
  }
  return
}`;

  test("is counted in 32 bits, like the loop's own", () => {
    const args = (rows: number) => ({ X: `random:${rows}x32`, from: 0, to: 0 });
    const { ptx } = checkKernel(loop("index", "%zero to %rows#0"), {
      target: "sm_80",
      args: args(9),
      moreArgs: [1, 3, 4].map(args),
    });
    expect(ptx).toMatch(/cp\.async/);
    expect(ptx).not.toMatch(/(setp\.\w+|min|max)\.[su]64/);
  });

  test("does not wrap round at the end of its type", () => {
    const top = 2 ** 31 - 1;
    const args = { X: "random:6x32", from: top - 6, to: top };
    expect(checkKernel(loop("i32", "%from to %to"), { target: "sm_80", args }).ptx).toMatch(/cp\.async/);
  });
});

describe.each([
  ["by cp.async", "sm_80", {}],
  ["by TMA", "sm_90a", {}],
  ["by a loader", "sm_90a", { specialize: true }],
] as const)("a loop pipelined %s", (_, target, options) => {
  const check = (source: string) => checkKernel(source, { target, passOptions: pinned(options), ...counts });
  const sharedBytes = (source: string) =>
    Number(/"?sharedBytes"?:\s*(\d+)/i.exec(JSON.stringify(check(source).plan))?.[1]);

  test("reads and writes each row once, with fewer iterations than stages too", () => {
    expect(
      sharedBytes(rowLoop(`tile.copy %X[%k, 0] to %s \n ${read} \n tile.store %x to %Y[%k, 0]`, 3)),
    ).toBeGreaterThanOrEqual(3 * 128);
  });

  test("runs ahead through a table and a carried offset", () => {
    const address = `%entry = memref.load %order[%k] : memref<8xi32>
      %first = arith.index_cast %entry : i32 to index
      %row = arith.subi %at, %first : index`;
    expect(
      sharedBytes(rowLoop(`${address} \n tile.copy %X[%row, 0] to %s \n ${read}`, 4)),
    ).toBeGreaterThanOrEqual(4 * 128);
  });

  test("keeps a copy behind the read that comes before it", () => {
    check(rowLoop(`${read} \n tile.copy %X[%k, 0] to %s`, 3, "tile.copy %Y[0, 0] to %s"));
  });

  test("keeps a copy behind the write of its source", () => {
    const store =
      "%below = arith.addi %k, %c1 : index \n %y = arith.addi %x, %acc : !row \n tile.store %y to %X[%below, 0]";
    check(rowLoop(`tile.copy %X[%k, 0] to %s \n ${read} \n ${store}`, 3));
  });

  test("keeps what a shorter copy leaves in the buffer", () => {
    const copy = "%left = arith.subi %n, %k : index \n tile.copy %X[%k, 0][1, %left] to %s";
    check(rowLoop(`${copy} \n ${read}`, 3, "tile.copy %Y[0, 0] to %s"));
  });

  test("copies under a condition", () => {
    const branch = `%rest = arith.remui %k, %c3 : index
      %wanted = arith.cmpi ne, %rest, %c0 : index
      %x = scf.if %wanted -> (!row) {
        tile.copy %X[%k, 0] to %s
        %copied = tile.load %s : !row
        scf.yield %copied : !row
      } else {
        scf.yield %acc : !row
      }`;
    check(rowLoop(branch, 2));
  });

  test("restarts an inner loop whose trip count changes", () => {
    const inner = `%x = scf.for %j = %c0 to %k step %c1 iter_args(%partial = %zero) -> (!row) {
        tile.copy %X[%j, 0] to %s
        %copied = tile.load %s : !row
        %more = arith.addi %partial, %copied : !row
        scf.yield %more : !row
      }`;
    check(rowLoop(inner, 3));
  });
});

test("the user's threads keep their numbers beside a loader", () => {
  const source = gemm({ warps: 16, m: 256 })
    .replace("%C: memref", "%ids: memref<512xi32>, %C: memref")
    .replace(
      "tile.store %sum",
      `tile.per_thread (%tid) {
        %id = arith.index_cast %tid : index to i32
        memref.store %id, %ids[%tid] : memref<512xi32>
      }
      tile.store %sum`,
    );
  const { tensors, ptx } = checkKernel(source, { target: "sm_90a", args: gemmArgs(40, 40, 72) });
  expect(ptx).toContain("setmaxnreg");
  expect(tensors.ids.toArray()).toEqual([...Array(512).keys()]);
});

test("a loop with the user's own waits is pipelined on request", () => {
  const source = example("chained-gemm").replace(
    /(mbarrier.wait %done\[0\] parity\(%i\)\s*})/,
    "$1 {tile.stages = 2}",
  );
  expect(checkRewrite(source, "tile-schedule", {}, { target: "sm_100a" })).toContain(
    "!tile.shared<2x192x64xbf16>",
  );
  checkKernel(source, { target: "sm_100a", args: {} });
});

test("a hint that does not fit gives fewer stages and a remark", () => {
  const { diagnostics } = checkKernel(gemm({ loop: "tile.stages = 9" }), {
    target: "sm_89",
    args: gemmArgs(8, 8, 320),
  });
  expect(diagnostics.map(({ message }) => message)).toEqual([
    "shared memory holds 4 of the 9 stages that this loop asks for",
  ]);
});

describe.each(["sm_80", "sm_90a"])("on %s", (target) => {
  test.each(["2x1x16", "1x2x16", "2x16x1", "2x1x1x16", "1x2x1x16", "1x16x1"])(
    "a prefetched load of %s keeps its axes of size 1 in their places",
    (shape) => {
      const source = `
!tile = tensor<${shape}xi32>
func.func @k(%X: memref<3x4x16x16xi32>, %Y: memref<${shape}xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  tile.grid (%block) to (1) step (1) warps(4) {
    %zero = arith.constant dense<0> : !tile
    %sum = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %zero) -> (!tile) {
      %x = tile.load %X[%i, 0, 0, 0] : !tile
      %next = arith.addi %acc, %x : !tile
      scf.yield %next : !tile
    } {tile.stages = 2}
    tile.store %sum to %Y
  }
  return
}`;
      checkKernel(source, { target, args: { X: HostTensor.from("i32", [3, 4, 16, 16], (i) => i) } });
    },
  );
});

test("a loop whose bounds show that it never runs still compiles", () => {
  const source = example("gemm")
    .replace(/(scf\.for %\w+ = (%\w+) to )(%[\w#]+)/, "$1%none")
    .replace(
      /( *%\w+ = scf\.for)/,
      `
    %nothing = arith.constant 0 : index
    %none = arith.minsi %nothing, %m : index
    $1`,
    );
  const { tensors } = checkKernel(source, { target: "sm_90a", args: gemmArgs(40, 40, 72) });
  expect(new Set(tensors.C.toArray())).toEqual(new Set([0]));
});
