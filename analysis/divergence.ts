/** What differs between threads inside `tile.per_thread`. Everywhere else, all scalars are uniform. */

import { ForOp } from "../dialects/scf/index.ts";
import { WhileOp } from "../dialects/scf/loops.ts";
import { LoopLike } from "../ir/control-flow.ts";
import { blocksOf, type Value } from "../ir/index.ts";
import type { Step } from "./steps.ts";

export interface Divergence {
  /** The values that may differ between threads. */
  readonly varying: ReadonlySet<Value>;
  /** The branches and loops that threads may run differently. */
  readonly divergent: ReadonlySet<Step>;
}

/** Which values decide a step's path, and for each value that it defines, the values that it may take. */
function flowOf({ op, perThread }: Step): { controls: readonly Value[]; flows: [Value, readonly Value[]][] } {
  const blocks = blocksOf(op);
  const handedOn = blocks.map(({ operations }) => operations.at(-1)?.operands ?? []);
  const lanes = (values: readonly Value[], ...sources: (readonly Value[])[]): [Value, Value[]][] =>
    values.map((value, lane) => [value, sources.map((source) => source[lane])]);
  const loop = ForOp.match(op);
  if (loop) {
    const [counter, ...carried] = loop.body.arguments;
    return {
      controls: [loop.lowerBound, loop.upperBound, loop.step],
      flows: [
        [counter, [loop.lowerBound, loop.step]],
        ...lanes(carried, loop.inits, handedOn[0]),
        ...lanes(op.results, carried),
      ],
    };
  }
  if (WhileOp.is(op)) {
    const [[condition, ...forwarded], yielded] = handedOn;
    return {
      controls: [condition],
      flows: [
        ...lanes(blocks[0].arguments, op.operands, yielded),
        ...lanes(blocks[1].arguments, forwarded),
        ...lanes(op.results, forwarded),
      ],
    };
  }
  const sources = [...op.operands, ...handedOn.flat()];
  const defined = [
    ...op.results,
    ...(op === perThread?.op ? [] : blocks.flatMap((block) => block.arguments)),
  ];
  return {
    controls: blocks.length === 0 ? [] : op.hasTrait(LoopLike) ? sources : op.operands,
    flows: defined.map((value) => [value, sources]),
  };
}

export function divergenceOf(steps: readonly Step[]): Divergence {
  const inThreads = steps.filter(({ perThread }) => perThread).map((step) => ({ step, ...flowOf(step) }));
  const varying = new Set<Value>(
    inThreads.flatMap(({ step }) => (step.perThread === step ? blocksOf(step.op)[0].arguments : [])),
  );
  const divergent = new Set<Step>();
  const varies = (value: Value): boolean => varying.has(value);
  // Each round takes what varies once more around every loop.
  for (let known = 0; known < varying.size; ) {
    known = varying.size;
    for (const { step, controls, flows } of inThreads) {
      for (const [value, sources] of flows) if (sources.some(varies)) varying.add(value);
      if (!controls.some(varies)) continue;
      divergent.add(step);
      for (const result of step.op.results) varying.add(result);
    }
  }
  return { varying, divergent };
}
