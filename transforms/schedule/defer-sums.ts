/**
 * Puts off the part of a running row sum that crosses lanes until its loop has ended. The loop carries a few partial
 * sums for each row, one for each column of a tensor core's fragment, which every thread can update on its own.
 */

import { registersFor } from "../../analysis/register-pressure.ts";
import * as arith from "../../dialects/arith/index.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { FmaOp } from "../../dialects/math/index.ts";
import { ForOp, YieldOp, yieldedBy } from "../../dialects/scf/index.ts";
import { BroadcastOp, GemmOp, GridOp, ReduceOp, ReshapeOp } from "../../dialects/tile/index.ts";
import { mapGrids } from "../../dialects/tile/scope.ts";
import {
  Block,
  type Builder,
  bodyOf,
  findOp,
  type Operation,
  replaceOps,
  tensorType,
  UseIndex,
  Value,
  type ViewOf,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import { gridPins } from "./loops/pins.ts";

/** A thread's columns of an MMA repeat at this distance. */
const FRAGMENT_COLUMNS = 8;
/** A warp's rows of one MMA instruction. */
const FRAGMENT_ROWS = 16;
const MOST_PARTIAL_REGISTERS = 16;

type Loop = ViewOf<typeof ForOp>;

/** `sum * decay + reduce(terms)`, or the same without a decay. */
interface RunningSum {
  readonly lane: number;
  readonly terms: Value;
  readonly shape: readonly number[];
  readonly decay?: Value;
  /** The ops that compute it, the last of which gives the yielded value. */
  readonly operations: readonly Operation[];
}

function runningSumOf(loop: Loop, lane: number, uses: UseIndex, outside: UseIndex): RunningSum | undefined {
  const [sum, next] = [loop.body.arguments[lane + 1], yieldedBy(loop.body)[lane]];
  const soleUser = (value: Value): Operation | undefined =>
    uses.users(value).length === 1 ? uses.users(value)[0] : undefined;
  const first = soleUser(sum);
  const last = first && arith.MulFOp.is(first) ? soleUser(first.results[0]) : first;
  if (
    !first ||
    last?.results[0] !== next ||
    !soleUser(next) ||
    arith.uniformConstant(loop.inits[lane], outside) !== 0
  )
    return undefined;
  const fused = FmaOp.match(last);
  const scaling = arith.MulFOp.match(first);
  const steps = [fused ?? arith.AddFOp.match(last), ...(scaling ? [scaling] : [])];
  if (!steps.every((step) => step?.fastmath.includes("reassoc")) || (fused && (scaling || fused.c === sum)))
    return undefined;
  const added = fused?.c ?? last.operands.find((operand) => operand !== (scaling?.result ?? sum));
  const reduce = added && soleUser(added) && uses.producer(added, ReduceOp);
  const shape = reduce?.source.type.shape ?? [];
  const splits = shape.length === 2 && shape[1] > FRAGMENT_COLUMNS && shape[1] % FRAGMENT_COLUMNS === 0;
  if (reduce?.kind !== "add" || reduce.dim !== 1 || !splits) return undefined;
  const decay = fused || scaling ? first.operands.find((operand) => operand !== sum) : undefined;
  return { lane, terms: reduce.source, shape, decay, operations: [reduce.op, first, last] };
}

function defer(
  loop: Loop,
  { lane, terms, shape, decay, operations }: RunningSum,
  warps: number,
  builder: Builder,
): Value[] {
  const [rows, columns] = shape;
  const { element } = ReduceOp.view(operations[0]).result.type;
  // Where the warps must share each row, adding its fragments would be an exchange too.
  const sharesRows =
    rows < FRAGMENT_ROWS * warps && registersFor([{ shape, element }], warps) <= MOST_PARTIAL_REGISTERS;
  const type = tensorType([rows, sharesRows ? columns : FRAGMENT_COLUMNS], element);
  const partials = new Value(type, loop.body.arguments[lane + 1].name);
  const fastmath = ["reassoc", "contract"] as const;
  const addFragments = (): Value => {
    const result = tensorType([rows, columns / FRAGMENT_COLUMNS, FRAGMENT_COLUMNS], element);
    const source = builder.create(ReshapeOp, { source: terms, result }).result;
    return builder.create(ReduceOp, { kind: "add", source, dim: 1, result: type }).result;
  };
  const update = (): Value => {
    const c = sharesRows ? terms : addFragments();
    if (!decay) return builder.create(arith.AddFOp, { lhs: partials, rhs: c, fastmath }).result;
    const b = builder.create(BroadcastOp, { source: decay, dim: 1, result: type }).result;
    return builder.create(FmaOp, { a: partials, b, c, fastmath }).result;
  };
  const body = builder.capture(() => {
    const values = [...yieldedBy(loop.body)];
    for (const op of bodyOf(loop.body)) {
      if (op === operations.at(-1)) values[lane] = builder.at(op.location, update);
      else if (!operations.includes(op)) builder.insert(op);
    }
    builder.create(YieldOp, { values });
  });
  const { results } = builder.insert(
    ForOp.update(loop.op, {
      inits: loop.inits.with(lane, arith.constant(builder, 0, type)),
      results: loop.results.with(lane, new Value(type)),
      body: new Block(loop.body.arguments.with(lane + 1, partials), body),
    }),
  );
  return results.with(
    lane,
    builder.create(ReduceOp, { kind: "add", source: results[lane], dim: 1, result: loop.results[lane] })
      .result,
  );
}

function deferSums(func: Operation): Operation {
  const deferred = replaceOps(func, (op, builder) => {
    const loop = ForOp.match(op);
    if (!loop || !findOp(op, (nested) => GemmOp.is(nested))) return undefined;
    const grid = UseIndex.of(func).enclosing(loop.body.arguments[0], GridOp);
    if (grid && gridPins.deferSums.of(grid.op) === false) return undefined;
    const [sum] = loop.inits.flatMap(
      (_, lane) => runningSumOf(loop, lane, UseIndex.of(op), UseIndex.of(func)) ?? [],
    );
    return sum && defer(loop, sum, grid?.warps ?? 1, builder);
  });
  return deferred === func ? func : deferSums(deferred);
}

export const deferSumsPass = definePass({
  name: "tile-defer-sums",
  summary:
    "Carries a row sum through a loop of MMAs as partial sums, and adds across lanes once, after the loop.",
  anchor: FuncOp,
  run: (func) => mapGrids(deferSums(func), ({ op }) => gridPins.deferSums.set(op, undefined)),
});
