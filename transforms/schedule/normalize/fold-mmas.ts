/** Folds what stands around a `tile.gemm` into it. */

import * as arith from "../../../dialects/arith/index.ts";
import type { RegionOperand } from "../../../dialects/tile/index.ts";
import { GemmOp, GridOp, LoadOp, PermuteOp, whole } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import type { ViewOf } from "../../../ir/index.ts";
import { effectsOf, mapOps, type Operation, UseIndex, type Value, walk } from "../../../ir/index.ts";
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

/** An addition of `x` to a chain of MMAs that starts at zero, in which each is the only user of the one before. */
interface Addition {
  readonly chain: readonly Operation[];
  readonly x: Value;
}

function chainEndingIn(last: Value, uses: UseIndex): Operation[] | undefined {
  const chain: Operation[] = [];
  for (let value = last; chain.length === 0 || Number(arith.uniformConstant(value, uses)) !== 0; ) {
    const gemm = GemmOp.match(uses.definingOp(value));
    const readers = [...new Set(uses.users(value))].flatMap(({ operands }) => operands);
    if (!gemm || readers.filter((operand) => operand === value).length > 1) return undefined;
    chain.push(gemm.op);
    value = gemm.c;
  }
  return chain.reverse();
}

/** An MMA may move past such an op. */
function onlyReads(op: Operation): boolean {
  return effectsOf(op)?.every(({ kind }) => kind === "read") ?? false;
}

/** `x + gemm(a, b, 0)` becomes `gemm(a, b, x)`. That adds floats in another order, which the addition must allow. */
function foldAddition(op: Operation, uses: UseIndex): Addition | undefined {
  if (!arith.AddIOp.is(op) && !arith.AddFOp.match(op)?.fastmath.includes("reassoc")) return undefined;
  const [lhs, rhs] = op.operands;
  for (const [term, x] of [
    [rhs, lhs],
    [lhs, rhs],
  ]) {
    const chain = chainEndingIn(term, uses);
    if (!chain) continue;
    const { operations = [] } = uses.placeOf(op)?.block ?? {};
    const between = operations.slice(operations.indexOf(chain[0]) + 1, operations.indexOf(op));
    if (operations.includes(chain[0]) && between.every(onlyReads)) return { chain, x };
  }
  return undefined;
}

/** Each round folds the additions whose terms are MMAs by then. */
function foldAdditions(grid: Operation): Operation {
  const uses = UseIndex.of(grid);
  const additions = new Map<Operation, Addition>();
  walk(grid, (op) => {
    const addition = foldAddition(op, uses);
    if (addition) additions.set(op, addition);
  });
  const moved = new Set([...additions.values()].flatMap(({ chain }) => chain));
  const swept = Sweep.over(GridOp.view(grid), (op, sweep) => {
    const { chain, x } = additions.get(op) ?? {};
    if (!chain || !x) return moved.has(op) || (PermuteOp.is(op) && uses.users(op.results[0]).length === 0);
    const insert = (c: Value, gemm: Operation): Value =>
      sweep.builder.insert(GemmOp.update(gemm, { c })).results[0];
    return sweep.replace(op, [chain.reduce(insert, x)]);
  });
  return additions.size > 0 ? foldAdditions(swept) : swept;
}

export function foldIntoMmas(grid: Grid): Operation {
  return foldAdditions(
    mapOps(grid.op, (op) =>
      GemmOp.is(op) ? foldPermutes(GemmOp.view(op), UseIndex.of(grid.op)) : undefined,
    ),
  );
}
