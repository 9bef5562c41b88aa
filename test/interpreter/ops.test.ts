import { describe, expect, it } from "vitest";
import { ResultSemantics, ScalarSemantics } from "../../dialects/arith/index.ts";
import * as lowered from "../../dialects/tile/ops/lowered.ts";
import { hasRule } from "../../interpreter/agent.ts";
import { Terminator } from "../../ir/index.ts";
import { createRegistry, loadModule } from "../../pipelines/index.ts";
import { findEntry } from "../../runtime/entry.ts";
import { interpretCall } from "../../runtime/host-call.ts";
import { example, HostTensor, interpretKernel } from "../harness/check-kernel.ts";

function kernel(signature: string, body: string, grid = "(%b) to (1) step (1) warps(2)") {
  return `func.func @f(${signature}) {\n tile.grid ${grid} {\n${body}\n }\n return\n}`;
}

/** Applies `ops` to %t = [[1, 5, 5], [-2, 0, -7]] and gives %r. */
function onTensor(ops: string, shape: string): number[] {
  const body = `%t = arith.constant dense<[[1, 5, 5], [-2, 0, -7]]> : tensor<2x3xi32>
    ${ops} : tensor<${shape}>
    tile.store %r to %out`;
  return interpretKernel(kernel(`%out: memref<${shape}>`, body)).out.toArray();
}

describe("tensor ops", () => {
  it.each([
    ["%r = tile.reduce add %t dim(0)", "3xi32", [-1, 5, -2]],
    ["%r = tile.reduce min %t dim(1)", "2xi32", [1, -7]],
    ["%r = tile.reduce argmax %t dim(1)", "2xi32", [1, 1]],
    ["%r = tile.scan add %t dim(1)", "2x3xi32", [1, 6, 11, -2, -2, -9]],
    ["%r = tile.permute %t by [1, 0]", "3x2xi32", [1, -2, 5, 0, 5, -7]],
    ["%r = tile.slice %t[0, 1]", "2x2xi32", [5, 5, 0, -7]],
    ["%r = tile.broadcast %t dim(1)", "2x2x3xi32", [1, 5, 5, 1, 5, 5, -2, 0, -7, -2, 0, -7]],
    [
      "%i = tile.iota dim(0) from 8 : tensor<2x3xi32>\n %r = tile.concat %t, %i dim(1)",
      "2x6xi32",
      [1, 5, 5, 8, 8, 8, -2, 0, -7, 9, 9, 9],
    ],
    ["%low, %r = arith.mului_extended %t, %t", "2x3xi32", [0, 0, 0, -4, 0, -14]],
    ["%r = tile.bitcast %t", "2x6xi16", [1, 0, 5, 0, 5, 0, -2, -1, 0, 0, -7, -1]],
    [
      "%n = arith.trunci %t : tensor<2x3xi32> to tensor<2x3xi8>\n %r = tile.unpack unsigned %n",
      "2x6xi8",
      [1, 0, 5, 0, 5, 0, 14, 15, 0, 0, 9, 15],
    ],
    [
      "%z = arith.constant dense<1> : tensor<2x2xi32>\n %r = tile.gemm %t, %t, %z transpose_b",
      "2x2xi32",
      [52, -36, -36, 54],
    ],
  ])("%s", (ops, shape, expected) => expect(onTensor(ops, shape)).toEqual(expected));
});

describe("regions", () => {
  const A = HostTensor.from("i32", [2, 3], [1, 2, 3, 4, 5, 6]);

  it("reads zeros outside a global tensor and outside the overlap", () => {
    const body = "%t = tile.load %A[-1, 1][3, %n] : tensor<3x3xi32>\n tile.store %t to %out";
    const run = (n: number) =>
      interpretKernel(kernel("%A: memref<2x3xi32>, %n: index, %out: memref<3x3xi32>", body), {
        args: { A, n },
      }).out.toArray();
    expect(run(9)).toEqual([0, 0, 0, 2, 3, 0, 5, 6, 0]);
    expect(run(1)).toEqual([0, 0, 0, 2, 0, 0, 5, 0, 0]);
    expect(run(-1)).toEqual(Array(9).fill(0));
  });

  it("drops writes outside a strided view", () => {
    const source = kernel(
      "%A: memref<?x?xi32, strided<[?, 1]>>",
      "%c = arith.constant 9 : i32\n tile.fill %A[0, 0][5, 5] with %c",
    );
    const { storage } = interpretKernel(source, { args: { A: A.slice(1, 1, 2) } }).A;
    expect([...new Int32Array(storage.buffer)]).toEqual([1, 9, 3, 4, 9, 6]);
  });

  it("gathers rows", () => {
    const body = `%i = arith.constant dense<[1, 2, 0]> : tensor<3xi32>
      %t = tile.gather %A[0, 1] rows(%i) : tensor<3x2xi32>
      tile.store %t to %out`;
    const { out } = interpretKernel(kernel("%A: memref<2x3xi32>, %out: memref<3x2xi32>", body), {
      args: { A },
    });
    expect(out.toArray()).toEqual([5, 6, 0, 0, 2, 3]);
  });

  it("locates a run-time overrun of shared memory", () => {
    const body = "%s = tile.alloc : !tile.shared<4xi32>\n tile.copy %A[0] to %s[%n]";
    expect(() => interpretKernel(kernel("%A: memref<2x3xi32>, %n: index", body), { args: { n: 2 } })).toThrow(
      /kernel.mlir:4:2: error: 'tile.copy' op overruns !tile.shared<4xi32>: it takes 3 from 2/,
    );
  });
});

describe("concurrency", () => {
  it("runs each statement of per-thread code for all threads before the next, after a divergent branch too", () => {
    const body = `%s = tile.alloc : !tile.shared<64xi32>
      %c63 = arith.constant 63 : index
      tile.per_thread (%t) {
        %last = arith.cmpi eq, %t, %c63 : index
        %v = arith.index_cast %t : index to i32
        scf.if %last {
          tile.set %v to %out[0]
          tile.set %v to %out[1]
        }
        tile.set %v to %s[%t]
        %mirror = arith.subi %c63, %t : index
        %w = tile.get %s[%mirror] : i32
        tile.set %w to %out[%t]
      }`;
    const { out } = interpretKernel(kernel("%out: memref<64xi32>", body));
    expect(out.toArray()).toEqual(Array.from({ length: 64 }, (_, t) => 63 - t));
  });

  it("multicasts each block's half to the whole cluster", () => {
    const body = `%s = tile.alloc : !tile.shared<2x32xi32>
      %full = mbarrier.alloc count(1) cluster : !mbarrier.group<1>
      %rank = nvgpu.cluster_rank : index
      mbarrier.arrive %full[0] expect(256)
      nvgpu.tma_load %A[%rank] to %s[%rank] signal %full[0] multicast(3)
      mbarrier.wait %full[0] parity(0)
      tile.copy %s to %out[%b]`;
    const source = kernel(
      "%A: memref<2x32xi32>, %out: memref<2x2x32xi32>",
      body,
      "(%b) to (2) step (1) warps(1) cluster(2)",
    );
    const { A, out } = interpretKernel(source);
    expect(out.toArray()).toEqual([...A.toArray(), ...A.toArray()]);
  });

  it("says who waits for what in a deadlock", () => {
    const source = example("gemm-roles").replace("expect(32768)", "expect(32784)");
    const run = () => interpretKernel(source, { args: { A: "zeros:8x8", B: "zeros:8x8", C: "zeros:8x8" } });
    expect(run).toThrow(
      /kernel.mlir:37:9: error: deadlock: warps\(1 to 2\) .* %full\[0\], which lacks 0 of 1 arrivals and 16 bytes/,
    );
    expect(run).toThrow(/kernel.mlir:44:7: note: warps\(4 to 8\) .* %done\[0\]/);
  });

  it("finds a named barrier that nobody else reaches", () => {
    const source = example("handoff").replace("named_barrier.arrive %taken threads(%both)", "");
    expect(() => interpretKernel(source)).toThrow(
      /14:7: error: deadlock: .* named barrier 11, where 32 of 64/,
    );
  });
});

describe("plain functions", () => {
  const module = loadModule(`
    func.func private @halve(%n: i32) -> i32 {
      %two = arith.constant 2 : i32
      %half = arith.divsi %n, %two : i32
      return %half : i32
    }
    func.func @log2(%n: i32, %by: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      cf.br ^loop(%n, %zero : i32, i32)
    ^loop(%rest: i32, %count: i32):
      %more = arith.cmpi sgt, %rest, %one : i32
      %half = func.call @halve(%rest) : (i32) -> i32
      %next = arith.addi %count, %one : i32
      cf.cond_br %more, ^loop(%half, %next : i32, i32), ^done
    ^done:
      %result = arith.divsi %count, %by : i32
      return %result : i32
    }`);

  it("follows branches and calls", () =>
    expect(interpretCall(module, findEntry(module), [1000, 1])).toEqual([9n]));

  it("refuses a division by zero", () => {
    expect(() => interpretCall(module, findEntry(module), [4, 0])).toThrow(
      "is undefined for the operands 2 and 0",
    );
  });
});

it("has a rule for every op that a portable or explicit program can hold", () => {
  const compilersOwn: unknown[] = Object.values(lowered);
  const lacking = [...createRegistry().operations.values()]
    .filter((op) => !["builtin", "launch", "llvm", "ptx"].includes(op.dialect) && !compilersOwn.includes(op))
    .filter(
      (op) =>
        !op.traits.has(Terminator) && !hasRule(op) && !ScalarSemantics.has(op) && !ResultSemantics.has(op),
    );
  expect(lacking.map(({ name }) => name)).toEqual(["func.func"]);
});
