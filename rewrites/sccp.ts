/** Sparse conditional constant propagation: runs the folders over the dataflow solver. */

import { type ForwardAnalysis, ForwardSolver } from "../analysis/dataflow/solver.ts";
import {
  Attribute,
  Block,
  Builder,
  constantOf,
  type Dialect,
  dialectOf,
  type FoldContext,
  mapBlocks,
  mapOps,
  type Operation,
  substitute,
  UseIndex,
  Value,
} from "../ir/index.ts";
import { isRemovable } from "./removable.ts";

const VARIES = "varies";

/** A constant remembers the dialect that made it, which can write it as an op again. */
type Fact = { readonly constant: Attribute; readonly dialect: Dialect | undefined } | typeof VARIES;

const constantIn = (fact: Fact): Attribute | undefined => (fact === VARIES ? undefined : fact.constant);

function fold(op: Operation, solver: ForwardSolver<Fact>): readonly (Attribute | Value)[] | undefined {
  const context: FoldContext = {
    constant: (value) => constantIn(solver.get(value)),
    definingOp: () => undefined,
    producer: () => undefined,
  };
  const folded = constantOf(op) ?? op.definition.spec.fold?.(op.definition.view(op), context);
  return folded instanceof Value || folded instanceof Attribute ? [folded] : folded;
}

const analysis: ForwardAnalysis<Fact> = {
  initial: () => VARIES,
  join: (known, arriving) => (constantIn(known) === constantIn(arriving) ? known : VARIES),
  constantOf: constantIn,
  transfer(op, solver) {
    if (op.regions.length > 0 || op.results.length === 0) return;
    const parts = fold(op, solver);
    const factOf = (part: Attribute | Value | undefined): Fact =>
      part instanceof Value
        ? solver.get(part)
        : part
          ? { constant: part, dialect: dialectOf(op.definition) }
          : VARIES;
    for (const [position, result] of op.results.entries()) solver.set(result, factOf(parts?.[position]));
  },
};

export function propagateConstants(root: Operation): Operation {
  const solver = new ForwardSolver(analysis).solve(root);
  const uses = UseIndex.of(root);
  const constants = new Map<Value, Value>();
  const materialize = (value: Value, builder: Builder): Operation[] => {
    const fact = solver.get(value);
    if (fact === VARIES || uses.users(value).length === 0) return [];
    const made = fact.dialect?.materializeConstant?.(builder, fact.constant, value.type);
    const ops = builder.take();
    if (made?.type !== value.type) return [];
    constants.set(value, made);
    return [...ops];
  };
  const addConstants = (block: Block): Block => {
    const before = constants.size;
    const builder = new Builder(block.operations[0]?.location);
    const head = block.arguments.flatMap((value) => materialize(value, builder));
    const body = block.operations.flatMap((op) => {
      if (constantOf(op)) return op;
      const made = op.results.flatMap((value) => materialize(value, new Builder(op.location)));
      const isReplaced = made.length > 0 && op.results.every((value) => constants.has(value));
      return isReplaced && isRemovable(op) ? made : [...made, op];
    });
    return constants.size === before ? block : new Block(block.arguments, [...head, ...body], block.label);
  };
  const nested = mapOps(root, (op) => mapBlocks(op, addConstants));
  return substitute(mapBlocks(nested, addConstants), constants);
}
