/** The interpreter reports what is undefined, and only where it matters. */
import { expect, it } from "vitest";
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
