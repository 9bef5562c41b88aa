/** What differs between threads inside `tile.per_thread`. Everywhere else, all scalars are uniform. */

import { ForOp } from "../dialects/scf/index.ts";
import { blocksOf, type Value } from "../ir/index.ts";
import { isLoop, type Step } from "./steps.ts";

export interface Divergence {
  /** The values that may differ between threads. */
  readonly varying: ReadonlySet<Value>;
  /** The branches and loops that threads may run differently. */
  readonly divergent: ReadonlySet<Step>;
}

export function divergenceOf(steps: readonly Step[]): Divergence {
  const varying = new Set<Value>();
  const divergent = new Set<Step>();
  const varies = (value: Value): boolean => varying.has(value);
  for (const step of steps) {
    if (!step.perThread) continue;
    const { op } = step;
    const loop = ForOp.match(op);
    const controls = loop ? [loop.lowerBound, loop.upperBound, loop.step] : op.operands;
    if (step.blocks.length > 0 && (controls.some(varies) || (isLoop(step) && !loop))) divergent.add(step);
    // Whatever passes through a region may have met a varying value there.
    if (step.blocks.length > 0 || op.operands.some(varies))
      for (const result of op.results) varying.add(result);
    const uniformCounter = loop && !varies(loop.lowerBound) && !varies(loop.step);
    for (const block of blocksOf(op)) {
      for (const argument of block.arguments.slice(uniformCounter ? 1 : 0)) varying.add(argument);
    }
  }
  return { varying, divergent };
}
