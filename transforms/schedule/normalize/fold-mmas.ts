/** Folds what stands around a `tile.gemm` into it. */

import * as arith from "../../../dialects/arith/index.ts";
import { ForOp, yieldedBy } from "../../../dialects/scf/index.ts";
import type { RegionOperand } from "../../../dialects/tile/index.ts";
import { GemmOp, GridOp, LoadOp, PermuteOp, whole } from "../../../dialects/tile/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import type { ViewOf } from "../../../ir/index.ts";
import { effectsOf, mapOps, type Operation, UseIndex, Value, walk } from "../../../ir/index.ts";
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

function isUsedOnce(value: Value, uses: UseIndex): boolean {
  return (
    [...new Set(uses.users(value))].flatMap(({ operands }) => operands).filter((it) => it === value)
      .length === 1
  );
}

function chainEndingIn(last: Value, uses: UseIndex): Operation[] | undefined {
  const chain: Operation[] = [];
  for (let value = last; chain.length === 0 || Number(arith.uniformConstant(value, uses)) !== 0; ) {
    const gemm = GemmOp.match(uses.definingOp(value));
    if (!gemm || !isUsedOnce(value, uses)) return undefined;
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

/** A loop that only subtracts MMAs from a value carries its negation instead, since MMAs can only add. */
function negateAccumulators(grid: Operation): Operation {
  const uses = UseIndex.of(grid);
  const subtractionAt = ({ body }: ViewOf<typeof ForOp>, lane: number): Operation | undefined => {
    const [carried, next] = [body.arguments[lane + 1], yieldedBy(body)[lane]];
    const op = uses.definingOp(next);
    const subtracts = op && (arith.SubIOp.is(op) || arith.SubFOp.match(op)?.fastmath.includes("reassoc"));
    const isAlone =
      subtracts && op.operands[0] === carried && isUsedOnce(carried, uses) && isUsedOnce(next, uses);
    return isAlone && chainEndingIn(op.operands[1], uses) ? op : undefined;
  };
  const subtractions = new Set<Operation>();
  return Sweep.over(GridOp.view(grid), (op, sweep) => {
    const { builder } = sweep;
    if (subtractions.has(op)) {
      const [lhs, rhs] = op.operands;
      const fastmath = arith.SubFOp.match(op)?.fastmath;
      const sum = fastmath
        ? builder.create(arith.AddFOp, { lhs, rhs, fastmath })
        : builder.create(arith.AddIOp, { lhs, rhs });
      return sweep.replace(op, [sum.result]);
    }
    const loop = ForOp.match(op);
    const lanes = loop?.inits.map((_, lane) => subtractionAt(loop, lane)) ?? [];
    if (!loop || !lanes.some(Boolean)) return false;
    const negated = (rhs: Value, lane: number): Value => {
      if (!lanes[lane]) return rhs;
      const operands = { lhs: arith.constant(builder, 0, rhs.type), rhs };
      return (
        arith.SubFOp.is(lanes[lane])
          ? builder.create(arith.SubFOp, operands)
          : builder.create(arith.SubIOp, operands)
      ).result;
    };
    for (const subtraction of lanes) if (subtraction) subtractions.add(subtraction);
    const swept = ForOp.update(sweep.swept(op), { inits: loop.inits.map(negated) });
    const { results } = builder.insert(
      swept.with({ results: op.results.map(({ type }) => new Value(type)) }),
    );
    return sweep.replace(op, results.map(negated));
  });
}

export function foldIntoMmas(grid: Grid): Operation {
  const permuted = mapOps(grid.op, (op) =>
    GemmOp.is(op) ? foldPermutes(GemmOp.view(op), UseIndex.of(grid.op)) : undefined,
  );
  const added = foldAdditions(permuted);
  const negated = negateAccumulators(added);
  return negated === added ? added : foldAdditions(negated);
}
