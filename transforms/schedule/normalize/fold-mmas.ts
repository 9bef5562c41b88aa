/** Folds what stands around a `tile.gemm` into it. */

import * as arith from "../../../dialects/arith/index.ts";
import type { RegionOperand } from "../../../dialects/tile/index.ts";
import { GemmOp, GridOp, LoadOp, PermuteOp, whole } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import type { ViewOf } from "../../../ir/index.ts";
import { collect, isEffectFree, mapOps, type Operation, UseIndex, type Value } from "../../../ir/index.ts";
import { Sweep } from "../loops/sweep.ts";

/** B is read from shared memory in either order. So is an A that comes straight from memory. */
export function foldPermutes(gemm: ViewOf<typeof GemmOp>, uses: UseIndex): Operation {
  const unpermuted = ({ buffer, offsets }: RegionOperand): Value | undefined => {
    const permute = offsets.length === 0 ? PermuteOp.match(uses.definingOp(buffer)) : undefined;
    const swapsLastTwo = permute?.order.join() === (gemm.c.type.shape.length === 3 ? "0,2,1" : "1,0");
    return permute && swapsLastTwo && !permute.result.type.encoding ? permute.source : undefined;
  };
  const [a, b] = [!gemm.packedA && !gemm.metadata && unpermuted(gemm.a), !gemm.packedB && unpermuted(gemm.b)];
  const foldsA = a && (gemm.transposeA || LoadOp.is(uses.definingOp(a)));
  if (!foldsA && !b) return gemm.op;
  return GemmOp.update(gemm.op, {
    ...(foldsA ? { a: whole(a), transposeA: !gemm.transposeA } : {}),
    ...(b ? { b: whole(b), transposeB: !gemm.transposeB } : {}),
  });
}

/** `x + gemm(a, b, 0)` becomes `gemm(a, b, x)`, which sums in another order, so the addition must allow that. */
function foldAddition(
  op: Operation,
  uses: UseIndex,
): { readonly gemm: Operation; readonly x: Value } | undefined {
  const add = arith.AddFOp.match(op);
  if (!add?.fastmath.includes("reassoc")) return undefined;
  for (const [term, x] of [
    [add.rhs, add.lhs],
    [add.lhs, add.rhs],
  ]) {
    const gemm = GemmOp.match(uses.definingOp(term));
    if (!gemm || uses.users(term).length > 1 || arith.uniformConstant(gemm.c, uses) !== 0) continue;
    const { operations = [] } = uses.placeOf(op)?.block ?? {};
    const between = operations.slice(operations.indexOf(gemm.op) + 1, operations.indexOf(op));
    if (operations.includes(gemm.op) && between.every(isEffectFree)) return { gemm: gemm.op, x };
  }
  return undefined;
}

export function foldIntoMmas(grid: Grid): Operation {
  const permuted = mapOps(grid.op, (op) =>
    GemmOp.is(op) ? foldPermutes(GemmOp.view(op), UseIndex.of(grid.op)) : undefined,
  );
  const uses = UseIndex.of(permuted);
  const additions = new Map(collect(permuted, arith.AddFOp).map(({ op }) => [op, foldAddition(op, uses)]));
  const moved = new Set([...additions.values()].map((addition) => addition?.gemm));
  return Sweep.over(GridOp.view(permuted), (op, sweep) => {
    const addition = additions.get(op);
    if (addition)
      return sweep.replace(op, sweep.builder.insert(GemmOp.update(addition.gemm, { c: addition.x })).results);
    return moved.has(op) || (PermuteOp.is(op) && uses.users(op.results[0]).length === 0);
  });
}
