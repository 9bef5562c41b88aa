/**
 * Mutable scalars for a pass to write its output with, such as a ring's slot or a barrier's phase.
 * `promoteVariables` turns them into values carried through loops and branches before the pass returns.
 */

import { YieldOp } from "../../../dialects/scf/index.ts";
import {
  AnyType,
  Block,
  type Builder,
  blocksOf,
  bodyOf,
  collect,
  defineOp,
  LoopLike,
  mapBlocks,
  mapOperands,
  type Operation,
  Region,
  terminatorOf,
  Value,
} from "../../../ir/index.ts";

const ReadOp = defineOp({
  name: "schedule.read",
  summary: "The current value of a variable.",
  operands: { variable: AnyType },
  results: { result: AnyType },
});

const WriteOp = defineOp({
  name: "schedule.write",
  summary: "Sets a variable. The first write in scope declares it.",
  operands: { variable: AnyType, value: AnyType },
});

export class Variable {
  readonly #handle: Value;

  /** Lives until the end of the block that `builder` is in, and may not be set from a role inside it. */
  constructor(builder: Builder, initial: Value, name?: string) {
    this.#handle = new Value(initial.type, name);
    this.set(builder, initial);
  }

  get(builder: Builder): Value {
    return builder.create(ReadOp, { variable: this.#handle, result: this.#handle.type }).result;
  }

  set(builder: Builder, value: Value): void {
    builder.create(WriteOp, { variable: this.#handle, value });
  }
}

type State = Map<Value, Value>;

export function promoteVariables(root: Operation): Operation {
  const reads = new Map<Value, Value>();

  /** Each variable of `state` takes a fresh value. */
  const renew = (variables: readonly Value[], state: State): Value[] =>
    variables.map((variable) => {
      const fresh = new Value(variable.type, variable.name);
      state.set(variable, fresh);
      return fresh;
    });
  const current = (variables: readonly Value[], state: State): Value[] =>
    variables.map((variable) => state.get(variable) ?? variable);

  function promoteBlock(block: Block, state: State): Block {
    const operations: Operation[] = [];
    for (const original of block.operations) {
      const op = mapOperands(original, (value) => reads.get(value) ?? value);
      if (WriteOp.is(op)) state.set(op.operands[0], op.operands[1]);
      else if (ReadOp.is(op)) reads.set(op.results[0], current(op.operands, state)[0]);
      else operations.push(op.regions.length > 0 ? promoteRegions(op, state) : op);
    }
    return block.withOperations(operations);
  }

  /** The scf ops all keep what they carry at the end of their lists, so appending to each list is enough. */
  function promoteRegions(op: Operation, state: State): Operation {
    const written = new Set(collect(op, WriteOp).map(({ variable }) => variable));
    const carried = [...state.keys()].filter((variable) => written.has(variable));
    if (carried.length === 0) return mapBlocks(op, (block) => promoteBlock(block, new Map(state)));
    const isLoop = op.hasTrait(LoopLike);
    const yieldNothing = YieldOp.build({}, op.location);
    const blocks = op.regions.map((_, i) => blocksOf(op)[i] ?? new Block([], [yieldNothing]));
    const regions = blocks.map((block) => {
      const inner = new Map(state);
      const args = [...block.arguments, ...(isLoop ? renew(carried, inner) : [])];
      const promoted = promoteBlock(block, inner);
      const last = terminatorOf(promoted) ?? yieldNothing;
      const handOver = last.with({ operands: [...last.operands, ...current(carried, inner)] });
      return new Region([new Block(args, [...bodyOf(promoted), handOver])]);
    });
    const operands = [...op.operands, ...(isLoop ? current(carried, state) : [])];
    return op.with({ operands, regions, results: [...op.results, ...renew(carried, state)] });
  }

  return promoteRegions(root, new Map());
}
