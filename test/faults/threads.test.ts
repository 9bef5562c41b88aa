/** Threads that meet at one element: they are put in order, or the program is refused or warned of at its line. */
import { describe, expect, it } from "vitest";
import { kernel } from "../explicit/kernels.ts";
import { checkKernel } from "../harness/check-kernel.ts";

const series = (length: number, at: (i: number) => number) => Array.from({ length }, (_, i) => at(i));

/** %X starts as 0, 1, 2 and so on. %v is the thread's number as an i32, and %n is 100. */
function run(body: string) {
  const source = kernel(
    { X: "256xi32", N: "1xi32" },
    { warps: 4 },
    `%one = arith.constant 1 : i32
    %count = tile.get %N[0] : i32
    %n = arith.index_cast %count : i32 to index
    tile.per_thread (%t) {
      %v = arith.index_cast %t : index to i32
      %warp = arith.divui %t, %c32 : index
      %low = arith.cmpi ult, %t, %c64 : index
      %across = arith.xori %t, %c64 : index
      ${body}
    }`,
  );
  const { tensors, diagnostics } = checkKernel(source, {
    target: "sm_80",
    args: { X: series(256, (i) => i), N: [100] },
    simulator: { warnings: { "same-value-write": "off" } },
  });
  return { x: tensors.X.toArray().map(Number), warnings: diagnostics.map(({ message }) => message) };
}

describe("the sides of a branch run in the order in which they are written", () => {
  const write = "tile.set %one to %X[%t]";
  const copy = "%x = tile.get %X[%across] : i32\ntile.set %x to %X[%t]";

  it.each([
    [`scf.if %low { ${write} } else { ${copy} }`, () => 1],
    [`scf.if %low { ${copy} } else { ${write} }`, (t) => (t < 64 ? t + 64 : 1)],
    [`scf.index_switch %warp case 1 { ${write} } case 0 { ${write} } default { ${copy} }`, () => 1],
  ])("%s", (body, expected) => expect(run(body).x.slice(0, 128)).toEqual(series(128, expected)));
});

it("does not take a thread's number, cut to a few bits, for one thread", () => {
  const { x } = run(`%bit = arith.index_cast %t : index to i1
    %even = arith.cmpi eq, %bit, %false : i1
    scf.if %even { %x = tile.get %X[%across] : i32 tile.set %x to %X[%t] }`);
  expect(x.slice(0, 128)).toEqual(series(128, (t) => (t % 2 ? t : t ^ 64)));
});

describe("atomics that do not commute keep their order", () => {
  it("in tile.per_thread", () => {
    const { x } = run("tile.atomic exchange %one to %X[%t]\ntile.atomic add %v to %X[%across]");
    expect(x.slice(0, 128)).toEqual(series(128, (t) => 1 + (t ^ 64)));
  });

  it("on tensors", () => {
    const source = kernel(
      { X: "128xi32" },
      { warps: 4 },
      `%up = tile.iota dim(0) : tensor<128xi32>
      %last = arith.constant dense<127> : tensor<128xi32>
      %down = arith.subi %last, %up : tensor<128xi32>
      tile.atomic max %last to %X[%up]
      tile.atomic add %last to %X[%down]`,
    );
    const { tensors } = checkKernel(source, { target: "sm_90a", args: { X: "zeros" }, schedules: [0, 1, 2] });
    expect(new Set(tensors.X.toArray().map(Number))).toEqual(new Set([254]));
  });
});

describe("a store that several threads make to one element", () => {
  it.each([
    ["tile.set %v to %X[0]", "threads 0 and 1"],
    ["scf.if %low {} else { tile.set %v to %X[0] }", "threads 64 and 65"],
    ["%l = arith.remui %t, %c32 : index\nmemref.store %v, %X[%l] : memref<256xi32>", "threads 0 and 32"],
  ])("is refused if their values differ: %s", (body, threads) =>
    expect(() => run(body)).toThrow(`writes different values to one element in ${threads}`),
  );

  it("passes if their values are equal, and draws a warning if they may not be", () => {
    const equal = "%w = arith.index_cast %warp : index to i32\ntile.set %w to %X[%warp]";
    expect(run(equal).warnings).toEqual([]);
    expect(run("%w = tile.get %X[%warp] : i32\ntile.set %w to %X[%warp]").warnings).toEqual([]);
    const unknown =
      "%w = tile.get %N[%t] : i32\n%z = arith.divui %w, %count : i32\n%e = arith.maxui %z, %one : i32\ntile.set %e to %X[%warp]";
    expect(run(unknown).warnings).toEqual([
      expect.stringContaining("threads 0 and 1 write the same element"),
    ]);
  });
});

describe("in a loop that only some threads run", () => {
  const add = "%x = tile.get %X[%at] : i32\n%y = arith.addi %x, %one : i32\ntile.set %y to %X[%at]";
  const few = "%end = arith.remui %t, %c3 : index\nscf.for %j = %c0 to %end step %c1";
  const twice = "%own = arith.muli %t, %c2 : index";

  it.each([
    `scf.for %at = %t to %n step %c32 { ${add} }`,
    `scf.if %low { scf.for %j = %c0 to %n step %c64 { %at = arith.addi %warp, %c4 : index ${add} } }`,
    `%l = tile.get %N[%warp] : i32 %at = arith.index_cast %l : i32 to index ${few} { ${add} }`,
    `${few} { %at = arith.addi %t, %j : index ${add} }`,
    `${few} { %h = arith.divui %t, %c2 : index %l = arith.remui %t, %c4 : index %at = arith.addi %h, %l : index ${add} }`,
  ])("threads that are seen to meet are refused: %s", (body) =>
    expect(() => run(body)).toThrow("may conflict with another thread's access"),
  );

  it.each([
    `scf.for %at = %t to %n step %c128 { ${add} }`,
    `scf.if %low { scf.for %at = %t to %n step %c64 { ${add} } }`,
    `${twice} %end = arith.addi %own, %c2 : index scf.for %at = %own to %end step %c1 { ${add} }`,
    `${twice} ${few} { %at = arith.addi %own, %j : index ${add} }`,
    `${few} { %old = tile.atomic add %one to %X[0] : i32 tile.atomic max %old to %X[200] }`,
  ])("threads that keep apart, or meet in atomics, are not: %s", (body) =>
    expect(run(body).warnings).toEqual([]),
  );
});
