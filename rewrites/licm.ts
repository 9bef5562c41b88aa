import {
  blocksOf,
  ExecutionBorder,
  flatMapBlock,
  freeValues,
  LoopLike,
  mapBlocks,
  mapOps,
  NOTHING,
  type Operation,
  type ProducerLookup,
  Pure,
  RecursiveEffects,
  Speculatable,
  Terminator,
  UseIndex,
  type Value,
} from "../ir/index.ts";
import { countStatistic } from "./statistics.ts";

/** Whether an op may run although the program would not have reached it. */
function isSpeculatable(op: Operation, lookup: () => ProducerLookup): boolean {
  if (op.hasTrait(ExecutionBorder) || op.hasTrait(LoopLike)) return false;
  if (op.hasTrait(Pure)) return true;
  if (!op.hasTrait(RecursiveEffects)) return Speculatable.of(op)?.(lookup()) ?? false;
  if (op.definition.spec.effects) return false;
  return blocksOf(op).every((block) => block.operations.every((nested) => isSpeculatable(nested, lookup)));
}

/** Moves ops that compute the same in every iteration before their loop, innermost loops first. */
export function hoistLoopInvariants(
  root: Operation,
  mayHoist: (op: Operation, loop: Operation) => boolean = () => true,
): Operation {
  const lookup = (): ProducerLookup => UseIndex.of(root);
  return mapOps(root, (loop) => {
    if (!loop.hasTrait(LoopLike) || loop.hasTrait(ExecutionBorder)) return undefined;
    const varying = new Set<Value>();
    for (const block of blocksOf(loop)) {
      for (const argument of block.arguments) varying.add(argument);
      for (const { results } of block.operations) for (const result of results) varying.add(result);
    }
    const hoisted: Operation[] = [];
    const rest = mapBlocks(loop, (block) =>
      flatMapBlock(block, (op) => {
        const inputs = op.regions.length > 0 ? freeValues(op) : op.operands;
        if (op.hasTrait(Terminator) || inputs.some((value) => varying.has(value))) return undefined;
        if (!isSpeculatable(op, lookup) || !mayHoist(op, loop)) return undefined;
        for (const result of op.results) varying.delete(result);
        hoisted.push(op);
        return NOTHING;
      }),
    );
    countStatistic("hoisted ops", hoisted.length);
    return [...hoisted, rest];
  });
}
