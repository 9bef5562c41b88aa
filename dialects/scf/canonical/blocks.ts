/** Questions about, and edits of, the blocks of loops and branches. */
import {
  Block,
  bodyOf,
  effectsOf,
  findOp,
  Lockstep,
  mapOperands,
  mapOps,
  type Operation,
  type Rewriter,
  type Value,
} from "../../../ir/index.ts";

/** The block with other arguments, and only the operands of its terminator that `keep` marks. */
export function keepYielded(block: Block, args: readonly Value[], keep: readonly boolean[]): Block {
  const last = block.operations[block.operations.length - 1];
  return new Block(args, [
    ...bodyOf(block),
    last.with({ operands: last.operands.filter((_, i) => keep[i]) }),
  ]);
}

export function definesValue(block: Block, value: Value): boolean {
  return block.arguments.includes(value) || block.operations.some(({ results }) => results.includes(value));
}

export function usesValue(block: Block, value: Value): boolean {
  return findOp(block, ({ operands }) => operands.includes(value)) !== undefined;
}

/** The block with the uses of some values, at any depth, replaced. */
export function withUsesReplaced(block: Block, mapping: ReadonlyMap<Value, Value>): Block {
  const replace = (op: Operation): Operation => mapOperands(op, (value) => mapping.get(value) ?? value);
  return block.withOperations(block.operations.map((op) => mapOps(replace(op), replace)));
}

/** Whether it could show that one arm has moved past another. Without `Lockstep` around, only one of the two runs. */
export function mustKeepOrder(
  arms: readonly [Block | undefined, Block | undefined],
  branch: Operation,
  rewriter: Rewriter,
): boolean {
  const kinds = arms.map((arm) =>
    (arm ? bodyOf(arm) : []).flatMap((op) => effectsOf(op)?.map(({ kind }) => kind) ?? "write"),
  );
  if (kinds.some(({ length }) => length === 0) || kinds.flat().every((kind) => kind === "read")) return false;
  let outer = rewriter.parentOf(branch);
  while (outer && !outer.hasTrait(Lockstep)) outer = rewriter.parentOf(outer);
  return outer !== undefined;
}
