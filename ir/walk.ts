import type { OpDefinition, OpView } from "./op-definition.ts";
import { Block, type Operation, type Value } from "./operation.ts";

/** Visits an op, or a block's ops, and all that they hold, parents first. Return "skip" to stay out of an op. */
export function walk(root: Operation | Block, visit: (op: Operation) => unknown): void {
  if (root instanceof Block) {
    for (const op of root.operations) walk(op, visit);
  } else if (visit(root) !== "skip" && root.regions.length > 0) {
    for (const region of root.regions) for (const block of region.blocks) walk(block, visit);
  }
}

/** The views of all ops of one kind, in program order. */
export function collect<V extends OpView, F extends object>(
  root: Operation | Block,
  definition: OpDefinition<V, F>,
): V[] {
  const views: V[] = [];
  walk(root, (op) => definition.is(op) && views.push(definition.view(op)));
  return views;
}

/** The first op in program order that passes `test`, `root` included. */
export function findOp(root: Operation | Block, test: (op: Operation) => boolean): Operation | undefined {
  if (!(root instanceof Block) && test(root)) return root;
  for (const child of root instanceof Block ? root.operations : blocksOf(root)) {
    const found = findOp(child, test);
    if (found) return found;
  }
  return undefined;
}

/** The blocks of all of an op's regions. */
export function blocksOf(op: Operation): readonly Block[] {
  if (op.regions.length === 1) return op.regions[0].blocks;
  return op.regions.flatMap((region) => region.blocks);
}

/** The values that an op or block uses but does not define, in order of first use. */
export function freeValues(root: Operation | Block): Value[] {
  const used = new Set<Value>();
  const defined = new Set<Value>(root instanceof Block ? root.arguments : []);
  walk(root, (op) => {
    for (const value of op.operands) used.add(value);
    for (const value of op.results) defined.add(value);
    for (const block of blocksOf(op)) for (const value of block.arguments) defined.add(value);
  });
  return [...used].filter((value) => !defined.has(value));
}
