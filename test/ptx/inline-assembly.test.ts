import { expect, test } from "vitest";
import { compile, HostTensor } from "../../exports/runtime.ts";
import { gpu } from "../harness/check-kernel.ts";

/** Y[0] = what `body` makes of %a = X[0] and %b = X[1], as %y. */
function run(body, device = "sim") {
  const kernel = compile(
    `func.func @k(%X: memref<2xi32>, %Y: memref<1xi32>) {
      tile.grid (%i) to (1) step (1) warps(1) {
        %a = tile.get %X[0] : i32
        %b = tile.get %X[1] : i32
        %three = arith.constant 3 : i32
        ${body}
        %all = tile.splat %y : tensor<1xi32>
        tile.store %all to %Y[0]
      }
      return
    }`,
    { device, target: device === "sim" ? "sm_90a" : undefined },
  );
  const Y = HostTensor.from("i32", [1], () => 0);
  kernel(
    HostTensor.from("i32", [2], (i) => [20, 7][i]),
    Y,
  );
  return Number(Y.toArray()[0]);
}

const binary = (text, constraints, second = "%b") =>
  `%y = llvm.inline_asm "${text}", "${constraints}" %a, ${second} : (i32, i32) -> i32`;

const cases = [
  ["registers", binary("sub.s32 $0, $1, $2;", "=r,r,r"), 13],
  ["a literal", binary("shl.b32 $0, $1, $2;", "=r,r,n", "%three"), 160],
  ["a tied input", binary("add.s32 $0, $0, $2;", "=r,0,r"), 27],
  [
    "a result written before an input is read",
    binary("mov.b32 $0, 1; add.s32 $0, $0, $1; add.s32 $0, $0, $2;", "=&r,r,r"),
    28,
  ],
  ["a label", binary("mov.b32 $0, $1; bra $$out; mov.b32 $0, $2; $$out:", "=r,r,r"), 20],
  [
    "two results",
    `%both = llvm.inline_asm "div.s32 $0, $2, $3; rem.s32 $1, $2, $3;", "=r,=r,r,r" %a, %b : (i32, i32) -> !llvm.struct<(i32, i32)>
     %q = llvm.extractvalue %both[0] : !llvm.struct<(i32, i32)>
     %r = llvm.extractvalue %both[1] : !llvm.struct<(i32, i32)>
     %y = arith.subi %q, %r : i32`,
    -4,
  ],
];

test.each(cases)("inline assembly with %s", (_, body, expected) => {
  expect(run(body)).toBe(expected);
  if (gpu) expect(run(body, "cuda")).toBe(expected);
});

test.each([
  [binary("add.s32 $0, $1, $3;", "=r,r,r"), "names $3, but has 3 results and inputs"],
  [binary("bra $out;", "=r,r,r"), "write '$$' for a dollar sign"],
  [binary("", "=r,r"), "has 1 results and 2 inputs, but constraints for 1 and 1"],
  [binary("", "=r,l,r"), "gives i32 to the constraint 'l', which is a .b64 register"],
  [binary("", "=r,r,q"), "has the unknown constraint 'q'"],
  [binary("", "=r,r,n"), "needs an integer constant"],
  [binary("", "=r,r,1"), "ties i32 to result 1"],
])("refuses %s", (body, message) => {
  expect(() => run(body)).toThrow(message);
});
