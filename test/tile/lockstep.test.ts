/** In `tile.per_thread` a branch's `then` side runs before its `else` side, whatever simplifications come between. */
import { expect, it } from "vitest";
import { checkKernel, HostTensor } from "../harness/check-kernel.ts";

/** Even threads add 1 to their pair's element, and odd ones double it. */
function pairsAfter(branches) {
  const update = (name, op) =>
    `%${name}0 = tile.get %X[%pair] : i32
     %${name}1 = ${op.replaceAll("$", `%${name}0`)} : i32
     tile.set %${name}1 to %X[%pair]`;
  const source = `
    func.func @k(%X: memref<64xi32>) {
      tile.grid (%block) to (1) step (1) warps(4) {
        tile.per_thread (%t) {
          %c0 = arith.constant 0 : index
          %c2 = arith.constant 2 : index
          %one = arith.constant 1 : i32
          %true = arith.constant true
          %pair = arith.divui %t, %c2 : index
          %side = arith.remui %t, %c2 : index
          %even = arith.cmpi eq, %side, %c0 : index
          %odd = arith.cmpi ne, %side, %c0 : index
          %bit = arith.index_castui %side : index to i1
          %negated = arith.xori %bit, %true : i1
          ${branches(update("a", "arith.addi $, %one"), update("b", "arith.addi $, $"))}
        }
      }
      return
    }`;
  const { X } = checkKernel(source, {
    target: "sm_80",
    args: { X: HostTensor.from("i32", [64], () => 1) },
  }).tensors;
  return [...new Set(X.toArray())];
}

it("keeps the arms of two branches on one condition in turn", () => {
  const branch = (add, double) => `scf.if %even { ${add} } else { ${double} }\n`;
  expect(pairsAfter((add, double) => branch(add, double).repeat(2))).toEqual([10]);
});

it("keeps the arms of branches on opposite conditions in turn", () => {
  const both = (add, double) => `scf.if %even { ${add} }\n scf.if %odd { ${double} } else { ${add} }`;
  expect(pairsAfter(both)).toEqual([5]);
});

it("keeps the arms of a branch on a negation in order", () => {
  expect(pairsAfter((add, double) => `scf.if %negated { ${add} } else { ${double} }`)).toEqual([4]);
});
