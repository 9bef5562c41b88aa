/** Accesses by tensors of consecutive indices, as Triton's users write them, and loops that count by hand. */
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkKernel, checkRewrite } from "../harness/check-kernel.ts";
import { runs } from "../harness/sampling.ts";

const SHAPE = [4, 8];
const TILE = SHAPE.join("x");

/** Writes a kernel's lines, and names each result. */
class Lines {
  readonly text = [];
  add(op, type) {
    this.text.push(`%v${this.text.length} = ${op} : ${type}`);
    return `%v${this.text.length - 1}`;
  }
  scalar(name, type) {
    return type === "index" ? name : this.add(`arith.index_cast ${name}`, `index to ${type}`);
  }
  /** A vector along one axis of the tile. */
  ramp({ axis, start, shift, type, reversed }) {
    const vector = `tensor<${SHAPE[axis]}x${type}>`;
    const iota = this.add(`tile.iota dim(0) from ${shift}`, vector);
    const splat = this.add(`tile.splat ${this.scalar(start, type)}`, vector);
    return this.add(`arith.${reversed ? "subi" : "addi"} ${splat}, ${iota}`, vector);
  }
  spread(vector, axis, type) {
    return this.add(`tile.broadcast ${vector} dim(${1 - axis})`, `tensor<${TILE}x${type}>`);
  }
  index(spec) {
    if (spec.kind === "uniform")
      return this.add(`tile.splat ${this.scalar(spec.start, spec.type)}`, `tensor<${TILE}x${spec.type}>`);
    if (spec.kind === "table") return this.spread(this.add("tile.load %rows", "tensor<4xi32>"), 0, "i32");
    return this.spread(this.ramp(spec), spec.axis, spec.type);
  }
  mask({ ramp, predicate, bound }) {
    const vector = `tensor<${SHAPE[ramp.axis]}x${ramp.type}>`;
    const sides = [this.ramp(ramp), this.add(`tile.splat ${this.scalar(bound, ramp.type)}`, vector)];
    const [lhs, rhs] = predicate.startsWith("sg") ? sides.toReversed() : sides;
    return this.spread(this.add(`arith.cmpi ${predicate}, ${lhs}, ${rhs}`, vector), ramp.axis, "i1");
  }
}

const starts = fc.constantFrom("%i", "%j", "%free", "%small");
const types = fc.constantFrom("i32", "i32", "i64", "index");
const rampAlong = (axis) =>
  fc.record({
    axis: fc.constant(axis),
    start: starts,
    shift: fc.constantFrom(0, 0, 3),
    type: types,
    reversed: fc.constantFrom(false, false, false, false, false, true),
  });
const uniform = fc.record({ kind: fc.constant("uniform"), start: starts, type: types });
const accesses = fc
  .tuple(
    fc.oneof({ arbitrary: rampAlong(0), weight: 3 }, fc.constant({ kind: "table" })),
    rampAlong(1),
    uniform,
  )
  .chain(([rows, columns, fixed]) =>
    fc.record({
      indices: fc.oneof(
        fc.constant([fixed, rows, columns]),
        fc.shuffledSubarray([fixed, rows, columns], { minLength: 3 }),
      ),
      masks: fc.array(
        fc.record({
          ramp: fc.oneof(fc.constantFrom(...[rows, columns].filter((it) => !it.kind)), rampAlong(0)),
          predicate: fc.constantFrom("slt", "slt", "sle", "sgt", "sge", "ult"),
          bound: fc.constantFrom("%extent#0", "%extent#1", "%extent#2", "%free", "%small"),
        }),
        { maxLength: 2 },
      ),
      stores: fc.boolean(),
    }),
  );

function kernelOf({ indices, masks, stores }) {
  const lines = new Lines();
  const place = `%X[${indices.map((spec) => lines.index(spec)).join(", ")}]`;
  const terms = masks.map((mask) => lines.mask(mask));
  const mask =
    terms.length > 1 ? lines.add(`arith.andi ${terms.join(", ")}`, `tensor<${TILE}xi1>`) : terms[0];
  const access = `${place} ${mask ? `mask(${mask})` : ""}`;
  const moves = stores
    ? `%t = tile.load %Y : tensor<${TILE}xf32>\n tile.scatter %t to ${access}`
    : `%t = tile.gather_nd ${access} : tensor<${TILE}xf32>\n tile.store %t to %Y`;
  return `func.func @k(%X: memref<?x?x?xf32>, %Y: memref<${TILE}xf32>, %rows: memref<4xi32>, %free: index, %byte: i8) {
    %extent:3 = tile.shape %X
    %small = arith.index_cast %byte : i8 to index
    tile.grid (%i, %j) to (1, 1) step (4, 8) warps(1) {
      ${lines.text.join("\n")}
      ${moves}
    }
    return
  }`;
}

test("any access by ramps and masks keeps its meaning, also where indices wrap", () => {
  const free = fc.constantFrom(-2, 0, 2, 5, 2 ** 31 - 2, 2 ** 32 + 1, -(2 ** 31));
  let rectangles = 0;
  fc.assert(
    fc.property(accesses, free, fc.integer({ min: -2, max: 6 }), (access, free, byte) => {
      const args = { X: "random:6x5x7", rows: [4, -1, 0, 2], free, byte };
      const after = checkRewrite(kernelOf(access), "tile-normalize", args);
      if (!/gather|scatter/.test(after)) rectangles++;
    }),
    { numRuns: runs(300) },
  );
  expect(rectangles).toBeGreaterThan(runs(300) / 10);
});

describe("a GEMM gets TMA, a pipeline and MMAs in flight", () => {
  const operand = (name, memref, origin, masked) => `
    %${name}r = tile.iota dim(0) from ${origin} : tensor<64x64xi32>
    %${name}c = tile.iota dim(1) from %k : tensor<64x64xi32>
    %${name}m = arith.cmpi slt, %${name}c, %ends : tensor<64x64xi32>
    ${masked(`%${name}`, memref, origin)}`;
  const gathered = (name, memref) =>
    `${name} = tile.gather_nd ${memref}[${name}r, ${name}c] mask(${name}m) : !in`;
  const selected = (name, memref, origin) => `${name}l = tile.load ${memref}[${origin}, %k] : !in
    ${name} = arith.select ${name}m, ${name}l, %none : tensor<64x64xi1>, !in`;
  const counted = (body) => `%sum = scf.for %k = %c0 to %K step %c64 iter_args(%acc = %zero) -> (!out) {
    ${body}\n scf.yield %next : !out }`;
  const byHand = (
    body,
  ) => `%sum, %last = scf.while (%before = %zero, %at = %c0) : (!out, index) -> (!out, index) {
      %more = arith.cmpi slt, %at, %K : index
      scf.condition(%more) %before, %at : !out, index
    } do {
    ^bb0(%acc: !out, %k: index):
      ${body}
      %on = arith.addi %k, %c64 : index
      scf.yield %next, %on : !out, index
    }
    %stop = arith.index_cast %last : index to i32
    tile.set %stop to %stops[%m]`;

  test.each([
    ["from index tensors", gathered, counted],
    ["from loads under a mask", selected, counted],
    ["from a while loop", gathered, byHand],
  ])("%s", (_, masked, loop) => {
    const source = `!in = tensor<64x64xf16>
      !out = tensor<64x64xf32>
      func.func @k(%A: memref<?x?xf16> {tile.align = 16}, %B: memref<?x?xf16> {tile.align = 16}, %C: memref<?x64xf32>, %stops: memref<70xi32>) {
        %M, %K = tile.shape %A
        %c0 = arith.constant 0 : index
        %c64 = arith.constant 64 : index
        tile.grid (%m) to (%M) step (64) warps(4) {
          %zero = arith.constant dense<0.0> : !out
          %none = arith.constant dense<0.0> : !in
          %end = arith.index_cast %K : index to i32
          %ends = tile.splat %end : tensor<64x64xi32>
          ${loop(`${operand("a", "%A", "%m", masked)} ${operand("b", "%B", "%c0", masked)}
          %next = tile.gemm %a, %b, %acc transpose_b : !out`)}
          tile.store %sum to %C[%m, 0]
        }
        return
      }`;
    // B is wider than A, so that its mask matters.
    const args = { A: "random:70x136", B: "random:64x200", C: "zeros:70x64", stops: "zeros:70" };
    const { ptx } = checkKernel(source, { target: "sm_90a", args });
    expect(ptx).toMatch(/cp\.async\.bulk\.tensor\.2d\.shared/);
    expect(ptx).toMatch(/wgmma\.wait_group\.sync\.aligned 1/);
    expect(ptx).not.toMatch(/ld\.global/);
  });
});

describe.each(["i32", "i64"])("nested whiles that count in %s", (type) => {
  const loop = (id, from, step, init, body) => `
    %r${id}:2 = scf.while (%at${id} = ${from}, %sum${id} = ${init}) : (${type}, ${type}) -> (${type}, ${type}) {
      %more${id} = arith.cmpi sgt, %end, %at${id} : ${type}
      scf.condition(%more${id}) %at${id}, %sum${id} : ${type}, ${type}
    } do {
    ^bb0(%k${id}: ${type}, %acc${id}: ${type}):
      %step${id} = arith.constant ${step} : ${type}
      ${body}
      %on${id} = arith.addi %k${id}, %step${id} : ${type}
      scf.yield %on${id}, %next${id} : ${type}, ${type}
    }`;
  const source = (step) => {
    const inner = loop("B", "%kA", step, "%accA", `%nextB = arith.xori %accB, %kB : ${type}`);
    return `func.func @k(%Y: memref<2x${type}>, %from: ${type}, %to: i8) {
      %end = arith.extsi %to : i8 to ${type}
      tile.grid (%block) to (1) step (1) warps(1) {
        ${loop("A", "%from", step, "%from", `${inner}\n %nextA = arith.addi %rB#0, %rB#1 : ${type}`)}
        tile.set %rA#0 to %Y[0]
        tile.set %rA#1 to %Y[1]
      }
      return
    }`;
  };

  test.each([
    [3, -5, 7],
    [3, 9, 2],
    [2 ** 30, -(2 ** 31), 100],
  ])("keep their last counters, in steps of %i from %i to %i", (step, from, to) => {
    expect(checkRewrite(source(step), "tile-normalize", { from, to })).not.toContain("scf.while");
    checkKernel(source(step), { target: "sm_80", args: { from, to } });
  });
});

test("rows that a loop gathers stay in registers if shared memory cannot hold them", () => {
  const source = `func.func @k(%A: memref<?x2x?xf16> {tile.align = 16}, %B: memref<256x16xf16>, %C: memref<256x16xf32>, %n: index) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    tile.grid (%block) to (1) step (1) warps(16) {
      %zero = arith.constant dense<0.0> : tensor<256x16xf32>
      %b = tile.load %B : tensor<256x16xf16>
      %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> (tensor<256x16xf32>) {
        %r = tile.iota dim(0) : tensor<256xi32>
        %rows = arith.addi %r, %r : tensor<256xi32>
        %a = tile.gather_nd %A[%rows, %i, 0] : tensor<256x256xf16>
        %c = tile.gemm %a, %b, %acc : tensor<256x16xf32>
        scf.yield %c : tensor<256x16xf32>
      }
      tile.store %sum to %C
    }
    return
  }`;
  const { diagnostics } = checkKernel(source, {
    target: "sm_86",
    args: { A: "random:300x2x200", n: 2 },
    assemble: false,
  });
  expect(diagnostics.map(({ message }) => message).join()).toContain("operands into registers");
});

test("a gathered operand that is too large for shared memory stays in registers", () => {
  const source = `func.func @k(%A: memref<?x?xf16>, %B: memref<256x16xf16>, %C: memref<256x16xf32>) {
    tile.grid (%block) to (1) step (1) warps(16) {
      %rows = tile.iota dim(0) : tensor<256x256xi32>
      %columns = tile.iota dim(1) : tensor<256x256xi32>
      %a = tile.gather_nd %A[%rows, %columns] : tensor<256x256xf16>
      %b = tile.load %B : tensor<256x16xf16>
      %zero = arith.constant dense<0.0> : tensor<256x16xf32>
      %c = tile.gemm %a, %b, %zero : tensor<256x16xf32>
      tile.store %c to %C
    }
    return
  }`;
  const { diagnostics } = checkKernel(source, {
    target: "sm_86",
    args: { A: "random:250x200" },
    assemble: false,
  });
  expect(diagnostics.map(({ message }) => message).join()).toContain("operands into registers");
});
