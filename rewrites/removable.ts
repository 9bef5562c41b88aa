import { blocksOf, NoMemoryEffect, type Operation, RecursiveEffects, Terminator } from "../ir/index.ts";

function hasOnlyUnobservableEffects(op: Operation): boolean {
  const { traits, spec } = op.definition;
  if (traits.has(NoMemoryEffect)) return true;
  const recursive = traits.has(RecursiveEffects);
  const effects = spec.effects?.(op.definition.view(op));
  if (!effects && !recursive) return false;
  // A read that gives no value is there to wait or to prefetch.
  const readsForResult = op.results.length > 0;
  if (effects?.some(({ kind, async }) => async || !readsForResult || kind === "write" || kind === "free"))
    return false;
  return !recursive || blocksOf(op).every((block) => block.operations.every(hasOnlyUnobservableEffects));
}

/** Whether an op can go once its results are unused. */
export function isRemovable(op: Operation): boolean {
  return !op.hasTrait(Terminator) && hasOnlyUnobservableEffects(op);
}
