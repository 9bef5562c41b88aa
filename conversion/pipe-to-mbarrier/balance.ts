/** How far one kind of a pipe's ops may be ahead of another, on every path through a role. */

import type { IndexFacts } from "../../analysis/index-facts.ts";
import { tripCount } from "../../analysis/trip-count.ts";
import type { End } from "../../dialects/pipe/ends.ts";
import {
  AcquireOp,
  CommitOp,
  CopyOp,
  type PipeType,
  ReleaseOp,
  TryCancelOp,
  WaitOp,
} from "../../dialects/pipe/index.ts";
import { blocksOf, findOp, LoopLike, type OpDefinition, type Operation, opError } from "../../ir/index.ts";

export interface Lead {
  readonly min: number;
  readonly max: number;
}

const NONE: Lead = { min: 0, max: 0 };
const plus = (a: Lead, b: Lead): Lead => ({ min: a.min + b.min, max: a.max + b.max });

export class Balance {
  /** Just before each of the counted ops. */
  readonly before = new Map<Operation, Lead>();
  /** What one iteration of each loop adds. */
  readonly perIteration = new Map<Operation, Lead>();
  readonly atEnd: Lead;
  readonly #changes = new Map<Operation, Lead>();

  constructor(
    scope: Operation,
    private readonly weights: ReadonlyMap<Operation, number>,
    private readonly facts: IndexFacts,
  ) {
    this.atEnd = this.#changeBy(scope);
    this.#record(scope, NONE);
  }

  #changeBy(op: Operation): Lead {
    const weight = this.weights.get(op) ?? 0;
    if (op.regions.length === 0) return { min: weight, max: weight };
    const parts = op.regions.map(({ blocks }) =>
      blocks
        .flatMap(({ operations }) => operations)
        .reduce((sum, nested) => plus(sum, this.#changeBy(nested)), NONE),
    );
    let change = {
      min: Math.min(...parts.map(({ min }) => min)),
      max: Math.max(...parts.map(({ max }) => max)),
    };
    if (op.hasTrait(LoopLike)) {
      const { min, max } = parts.reduce(plus);
      // What follows a loop may be under a test of whether it ran, which ranges do not see through.
      const trips = tripCount(op, this.facts) || undefined;
      this.perIteration.set(op, { min, max });
      change =
        trips === undefined
          ? { min: min < 0 ? -Infinity : 0, max: max > 0 ? Infinity : 0 }
          : { min: trips * min, max: trips * max };
      // The first region of a while loop runs once more than the second.
      if (parts.length > 1) change = plus(change, parts[0]);
    }
    this.#changes.set(op, change);
    return change;
  }

  #record(op: Operation, entry: Lead): void {
    const { min, max } = this.#changes.get(op) ?? NONE;
    const repeats = op.hasTrait(LoopLike);
    const start = repeats ? plus(entry, { min: Math.min(min, 0), max: Math.max(max, 0) }) : entry;
    let lead = start;
    for (const block of blocksOf(op)) {
      if (!repeats) lead = start;
      for (const nested of block.operations) {
        const weight = this.weights.get(nested);
        if (weight !== undefined) this.before.set(nested, lead);
        if (nested.regions.length > 0) this.#record(nested, lead);
        lead = plus(lead, this.#changes.get(nested) ?? { min: weight ?? 0, max: weight ?? 0 });
      }
    }
  }
}

export function weigh(
  operations: readonly Operation[],
  up: OpDefinition,
  down: OpDefinition,
): Map<Operation, number> {
  return new Map(operations.map((op) => [op, Number(op.definition === up) - Number(op.definition === down)]));
}

/** Refuses a consumer that is wrong on every path. What depends on the data is for the interpreter and simulator. */
export function checkConsumer({ scope, operations }: End, { slots }: PipeType, facts: IndexFacts): void {
  const held = new Balance(scope, weigh(operations, WaitOp, ReleaseOp), facts);
  for (const [op, { min, max }] of held.before) {
    if (ReleaseOp.is(op) && max <= 0) throw opError(op, "releases a slot, but no path to it holds one");
    if (WaitOp.is(op) && min >= slots)
      throw opError(op, "would wait for ever: the role holds every slot of the pipe");
  }
  const [leaky] = [...held.perIteration].find(([, { min }]) => min > 0) ?? [];
  const wait = operations.findLast((op) => WaitOp.is(op) && (!leaky || findOp(leaky, (it) => it === op)));
  if (wait && (held.atEnd.min > 0 || (leaky && held.atEnd.max === Infinity && held.atEnd.min >= 0)))
    throw opError(wait, "takes a slot that is never released");
}

export function checkProducer({ scope, operations }: End, facts: IndexFacts): void {
  const acquired = new Balance(scope, weigh(operations, AcquireOp, CommitOp), facts);
  for (const [op, { max }] of acquired.before) {
    if ([CommitOp, CopyOp, TryCancelOp].some((kind) => kind.is(op)) && max <= 0)
      throw opError(op, "needs a 'pipe.acquire' before it");
  }
  if (!operations.some((op) => CommitOp.is(op)))
    throw opError(operations[0], "is never followed by a 'pipe.commit'");
}
