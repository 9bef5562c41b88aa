import type { OpDefinition, OpView } from "./op-definition.ts";
import { Block, NOTHING, type Operation, type Value } from "./operation.ts";

/** Visits an op, or a block's ops, and all that they hold, parents first. Return "skip" to stay out of an op. */
export function walk(root: Operation | Block, visit: (op: Operation) => unknown): void {
  if (root instanceof Block) {
    const { operations } = root;
    for (let i = 0; i < operations.length; i++) {
      if (operations[i].regions.length > 0) walk(operations[i], visit);
      else visit(operations[i]);
    }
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
  for (const { operations } of root instanceof Block ? [root] : blocksOf(root)) {
    for (let i = 0; i < operations.length; i++) {
      const op = operations[i];
      const found = op.regions.length > 0 ? findOp(op, test) : test(op) && op;
      if (found) return found;
    }
  }
  return undefined;
}

/** The blocks of all of an op's regions. */
export function blocksOf(op: Operation): readonly Block[] {
  if (op.regions.length <= 1) return op.regions[0]?.blocks ?? NOTHING;
  const all: Block[] = [];
  for (const { blocks } of op.regions) for (let i = 0; i < blocks.length; i++) all.push(blocks[i]);
  return all;
}

/** The values that an op or block uses but does not define, in order of first use. */
export function freeValues(root: Operation | Block): Value[] {
  const used = new Set<Value>();
  const defined = new Set<Value>(root instanceof Block ? root.arguments : []);
  walk(root, (op) => {
    const { operands, results } = op;
    for (let i = 0; i < operands.length; i++) if (!defined.has(operands[i])) used.add(operands[i]);
    for (let i = 0; i < results.length; i++) defined.add(results[i]);
    if (op.regions.length === 0) return;
    for (const block of blocksOf(op)) for (const value of block.arguments) defined.add(value);
  });
  return [...used].filter((value) => !defined.has(value));
}
