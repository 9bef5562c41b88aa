/** The interpreter reports what is undefined, and only where it matters. */
import { describe, expect, it } from "vitest";
import { interpret } from "../../interpreter/index.ts";
import { symbolsOf } from "../../ir/index.ts";
import { loadModule } from "../../pipelines/index.ts";
import { kernel } from "../explicit/kernels.ts";
import { interpretKernel } from "../harness/check-kernel.ts";

/** %by is [1, 2, 3, 32], and %far is 32. */
function run(body: string) {
  const source = kernel(
    { X: "4xi32", Y: "3xi32" },
    { warps: 1 },
    `%by = tile.load %X : tensor<4xi32>
    %far = tile.get %X[3] : i32
    %one = arith.constant 1 : i32
    %ones = tile.splat %one : tensor<4xi32>
    %shifted = arith.shli %ones, %by : tensor<4xi32>
    %sums = arith.addi %shifted, %ones : tensor<4xi32>
    %lost = arith.shrui %one, %far : i32
    %test = arith.cmpi eq, %lost, %one : i32
    ${body}`,
  );
  return interpretKernel(source, { args: { X: [1, 2, 3, 32], Y: "zeros" } }).Y.toArray();
}

it.each([
  [
    "tile.store %sums to %Y[-1]",
    "'tile.store' op uses the result of 'arith.shli' on line 19, which is undefined for the operands 1 and 32",
  ],
  ["tile.set %lost to %Y[0]", "uses the result of 'arith.shrui'"],
  [
    "tile.per_thread (%t) { scf.if %test { tile.set %one to %Y[0] } }",
    "'scf.if' op uses the result of 'arith.shrui'",
  ],
  [
    "%top = arith.constant 2147483647 : i32 %near = arith.subi %top, %one : i32 scf.for %i = %near to %top step %far : i32 {}",
    "steps its counter from 2147483646 to 2147483678",
  ],
  [
    "%b = mbarrier.alloc count(1) : !mbarrier.group<1> %less = arith.subi %block, %c1 : index mbarrier.arrive %b[0] expect(%less)",
    "but got -1",
  ],
])("reports %s", (body, message) => expect(() => run(body)).toThrow(message));

it.each([
  ["tile.store %sums to %Y[0]", [3, 5, 9]],
  ["tile.set %lost to %Y[3]", [0, 0, 0]],
  [
    `%widths = tile.splat %far : tensor<4xi32>
    %fits = arith.cmpi ult, %by, %widths : tensor<4xi32>
    %safe = arith.select %fits, %sums, %ones : tensor<4xi1>, tensor<4xi32>
    tile.store %safe to %Y[-1]`,
    [5, 9, 1],
  ],
  ["%both = arith.andi %false, %test : i1 scf.if %both {} else { tile.set %one to %Y[0] }", [1, 0, 0]],
])("passes over poison that is dropped: %s", (body, expected) => expect(run(body)).toEqual(expected));

const T4 = "tensor<4xi32>";
const SUM = `(%a), (%b) { %s = arith.addi %a, %b : i32 tile.yield %s }`;

/** Each gives %r, whose last element alone is poison. */
describe.each([
  `%r = scf.for %i = %c0 to %c2 step %c1 iter_args(%t = %ones) -> ${T4} { scf.yield %sums : ${T4} }`,
  `%r = scf.if %true -> ${T4} { scf.yield %sums : ${T4} } else { scf.yield %ones : ${T4} }`,
  `%square = tile.reshape %sums : tensor<2x2xi32>
  %turned = tile.permute %square by [1, 0] : tensor<2x2xi32>
  %r = tile.reshape %turned : ${T4}`,
  `%wide = tile.broadcast %sums dim(1) : tensor<4x2xi32> %r = tile.reduce add %wide dim(1) : ${T4}`,
  `%r = tile.scan max %sums dim(0) : ${T4}`,
  `%r = tile.custom_scan %sums dim(0) : ${T4} ${SUM}`,
  `%head = tile.slice %sums[0] : tensor<3xi32>
  %tail = tile.splat %lost : tensor<1xi32>
  %r = tile.concat %head, %tail dim(0) : ${T4}`,
  `%real = arith.sitofp %sums : ${T4} to tensor<4xf32>
  %column = tile.reshape %real : tensor<4x1xf32>
  %unit = arith.constant dense<1.0> : tensor<1x1xf32>
  %zero = arith.constant dense<0.0> : tensor<4x1xf32>
  %same = tile.gemm %column, %unit, %zero : tensor<4x1xf32>
  %flat = tile.reshape %same : tensor<4xf32>
  %r = arith.fptosi %flat : tensor<4xf32> to ${T4}`,
  `%r = arith.andi %shifted, %shifted : ${T4}`,
])("poison keeps its place through %s", (step) => {
  it("and is reported once it is stored", () =>
    expect(() => run(`${step} tile.store %r to %Y[-1]`)).toThrow(
      "'tile.store' op uses the result of 'arith.sh",
    ));
  it("and spares its neighbours", () => expect(run(`${step} tile.store %r to %Y[0]`)).not.toContain(0));
});

const OFFSET = "%at = arith.index_cast %lost : i32 to index";
const POSITIONS = `%positions = tile.iota dim(0) : ${T4}`;

it.each([
  ["tile.load", `${OFFSET} %t = tile.load %X[%at] : ${T4}`],
  ["tile.set", `${OFFSET} tile.set %one to %Y[%at]`],
  ["scf.for", "scf.for %i = %one to %lost step %one : i32 {}"],
  ["scf.while", "scf.while : () -> () { scf.condition(%test) } do { scf.yield }"],
  ["scf.index_switch", `${OFFSET} scf.index_switch %at default { scf.yield }`],
  ["cf.assert", 'cf.assert %test, "never"'],
  ["tile.print", 'tile.print "", %sums'],
  ["tile.gather_nd", `%t = tile.gather_nd %X[%sums] : ${T4}`],
  ["tile.scatter", "tile.scatter %ones to %Y[%sums]"],
  ["tile.atomic", `${POSITIONS} tile.atomic add %sums to %X[%positions]`],
  ["tile.atomic_add", "tile.atomic_add %sums to %X[0]"],
  ["tile.set", "%all = tile.reduce_all max %sums : i32 tile.set %all to %Y[0]"],
  ["arith.divui", `%q = arith.divui %ones, %sums : ${T4}`],
])("reports poison that %s depends on: %s", (op, body) =>
  expect(() => run(body)).toThrow(new RegExp(`'${op}' op (uses|divides by) the result of 'arith.sh`)),
);

it.each([
  [`${POSITIONS} tile.scatter %sums to %Y[%positions]`, [3, 5, 9]],
  ["tile.atomic_add %sums to %Y[0]", [3, 5, 9]],
  [
    `%limit = tile.splat %far : ${T4}
    %fits = arith.cmpi ult, %by, %limit : ${T4}
    %back = arith.subi %shifted, %by : ${T4}
    tile.scatter %by to %Y[%back] mask(%fits)`,
    [0, 1, 2],
  ],
])("passes over poison that is not written: %s", (body, expected) => expect(run(body)).toEqual(expected));

function call(source: string, ...args: bigint[]) {
  const module = loadModule(source);
  return interpret(module, symbolsOf(module).get("f"), args);
}

const onBytes = (op: string, result = "i8") =>
  `func.func @f(%a: i8, %b: i8) -> ${result} { %r = arith.${op} return %r : ${result} }`;

it.each([
  ["addi %a, %b overflow<nsw>", [126n, 1n, 127n], [127n, 1n]],
  ["addi %a, %b overflow<nuw>", [127n, 1n, -128n], [-1n, 1n]],
  ["subi %a, %b overflow<nsw>", [0n, 1n, -1n], [0n, -128n]],
  ["subi %a, %b overflow<nuw>", [-128n, 1n, 127n], [0n, 1n]],
  ["muli %a, %b overflow<nsw>", [-64n, 2n, -128n], [-128n, -1n]],
  ["muli %a, %b overflow<nsw, nuw>", [63n, 2n, 126n], [-1n, 2n]],
  ["shli %a, %b overflow<nsw>", [-1n, 7n, -128n], [1n, 7n]],
  ["shli %a, %b overflow<nuw>", [1n, 7n, -128n], [2n, 7n]],
  ["divsi %a, %b exact", [-6n, 3n, -2n], [-1n, 3n]],
  ["divui %a, %b exact", [-1n, 3n, 85n], [-6n, 3n]],
  ["shrsi %a, %b exact", [-8n, 3n, -1n], [-4n, 3n]],
  ["shrui %a, %b exact", [-128n, 7n, 1n], [-64n, 7n]],
])("reports a broken promise of %s", (op, [a, b, result], broken) => {
  expect(call(onBytes(`${op} : i8`), a, b)).toEqual([result]);
  expect(() => call(onBytes(`${op} : i8`), ...broken)).toThrow("breaks its promise");
  const unused = `func.func @f(%a: i8, %b: i8) -> i8 { %r = arith.${op} : i8 return %a : i8 }`;
  expect(call(unused, ...broken)).toEqual([broken[0]]);
});

it.each([
  ["nsw", -8n, 8n],
  ["nuw", 15n, -1n],
])("reports a truncation that is not %s", (flag, kept, lost) => {
  const source = onBytes(`trunci %a overflow<${flag}> : i8 to i4`, "i4");
  expect(call(source, kept, 0n)).toEqual([BigInt.asIntN(4, kept)]);
  expect(() => call(source, lost, 0n)).toThrow(`breaks its promise '${flag}' for the operand ${lost}`);
});

it.each(["divsi", "ceildivsi", "floordivsi"])("reports %s of the least integer by -1", (op) => {
  expect(call(onBytes(`${op} %a, %b : i8`), -127n, -1n)).toEqual([127n]);
  expect(() => call(onBytes(`${op} %a, %b : i8`), -128n, -1n)).toThrow(
    "undefined for the operands -128 and -1",
  );
});

it("follows poison through a call, to the branch that it decides", () => {
  const source = `func.func private @wraps(%a: i8) -> i1 {
    %twice = arith.addi %a, %a overflow<nsw> : i8
    %less = arith.cmpi slt, %twice, %a : i8
    return %less : i1
  }
  func.func @f(%a: i8) {
    %less = call @wraps(%a) : (i8) -> i1
    cf.cond_br %less, ^end, ^end
  ^end:
    return
  }`;
  expect(call(source, 63n)).toEqual([]);
  expect(() => call(source, 64n)).toThrow("'cf.cond_br' op uses the result of 'arith.addi' on line 2");
});
