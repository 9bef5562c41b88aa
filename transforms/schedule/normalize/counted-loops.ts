/** `while i < n: ...; i += step` is an `scf.for`, which the other passes can pipeline, overlap and split. */

import * as arith from "../../../dialects/arith/index.ts";
import { ConditionOp, ForOp, WhileOp, yieldedBy } from "../../../dialects/scf/index.ts";
import type { Grid } from "../../../dialects/tile/scope.ts";
import {
  Block,
  type Builder,
  bitWidth,
  bodyOf,
  discardableAttributes,
  index,
  isEffectFree,
  type Operation,
  UseIndex,
  Value,
  type ViewOf,
} from "../../../ir/index.ts";
import { eliminateDeadCode } from "../../../rewrites/index.ts";
import type { Context } from "../loops/grid-pass.ts";
import { Sweep } from "../loops/sweep.ts";

type Loop = ViewOf<typeof WhileOp>;

interface Counter {
  readonly position: number;
  readonly end: Value;
  readonly step: number;
  /** What the test computes besides its comparison. It is the same in every iteration. */
  readonly setup: readonly Operation[];
}

function counterOf(
  { before, after }: Loop,
  uses: UseIndex,
  { facts }: Pick<Context, "facts">,
): Counter | undefined {
  const { condition, args } = ConditionOp.view(before.operations[before.operations.length - 1]);
  const test = uses.producer(condition, arith.CmpIOp);
  const passesAll =
    args.length === before.arguments.length && args.every((it, i) => it === before.arguments[i]);
  if (!test || !passesAll || (test.predicate !== "slt" && test.predicate !== "sgt")) return undefined;
  const [counter, end] = test.predicate === "slt" ? [test.lhs, test.rhs] : [test.rhs, test.lhs];
  const position = before.arguments.indexOf(counter);
  const setup = bodyOf(before).filter((op) => op !== test.op);
  const isInvariant = (value: Value): boolean => value !== condition && !before.arguments.includes(value);
  const isSetup = (op: Operation): boolean =>
    isEffectFree(op) && op.regions.length === 0 && op.operands.every(isInvariant);
  const next = position < 0 ? undefined : uses.producer(yieldedBy(after)[position], arith.AddIOp);
  const step = next && next.lhs === after.arguments[position] ? facts.constant(next.rhs) : undefined;
  if (!step || step < 0 || !isInvariant(end) || !setup.every(isSetup) || bitWidth(counter.type) < 32)
    return undefined;
  // A counter that wrapped would go on, where that of an `scf.for` must not get so far.
  const mayWrap = counter.type !== index && facts.range(end).max + step > 2 ** (bitWidth(counter.type) - 1);
  return mayWrap ? undefined : { position, end, step, setup };
}

function asFor(
  builder: Builder,
  { op, inits, after }: Loop,
  { position, end, step, setup }: Counter,
): readonly Value[] {
  for (const invariant of setup) builder.insert(invariant);
  const counter = after.arguments[position];
  // The counter is still carried, for code that reads it after the loop.
  const body = new Block(
    [counter, ...after.arguments.with(position, new Value(counter.type))],
    after.operations,
  );
  const bounds = {
    lowerBound: inits[position],
    upperBound: end,
    step: arith.constant(builder, step, counter.type),
  };
  return builder.create(ForOp, { ...bounds, inits, body }, { attributes: discardableAttributes(op) }).results;
}

export function countLoops(grid: Grid, context: Pick<Context, "facts">): Operation {
  const uses = UseIndex.of(grid.op);
  const swept = Sweep.over(grid, (op, sweep) => {
    const loop = WhileOp.match(op);
    const counter = loop && counterOf(loop, uses, context);
    return counter && sweep.replace(op, asFor(sweep.builder, WhileOp.view(sweep.swept(op)), counter));
  });
  return swept === grid.op ? swept : eliminateDeadCode(swept);
}
