/** A buffer that either side of a branch fills cannot run ahead. One copy, from a chosen place, can. */
import {
  applyGreedily,
  type Block,
  definePass,
  definePattern,
  erase,
  index,
  noMatch,
  Pure,
  scalarAttr,
  type Value,
  type ViewOf,
} from "tile-opt";
import { arith, func, scf, tile } from "tile-opt/dialects";
import type { Index } from "tile-opt/memory";

/** The copy that a block ends with, if all before it may run whether or not the block does. */
function onlyCopy(block: Block | undefined): ViewOf<typeof tile.CopyOp> | undefined {
  const operations = block?.operations.slice(0, -1) ?? [];
  return operations.slice(0, -1).every((op) => op.hasTrait(Pure))
    ? tile.CopyOp.match(operations.at(-1))
    : undefined;
}

const sameIndices = (a: readonly Index[] = [], b: readonly Index[] = []): boolean =>
  a.length === b.length && a.every((item, at) => item === b[at]);

/** Terminates: each application removes a branch. */
const mergeCopies = definePattern({
  name: "merge-copies",
  root: scf.IfOp,
  rewrite({ condition, thenBlock, elseBlock, results }, rewriter) {
    const [first, second] = [thenBlock, elseBlock].map(onlyCopy);
    if (!first || !second || !elseBlock || results.length > 0) return noMatch("a side is more than a copy");
    const [from, to] = [second.source, second.destination];
    const isAlike =
      from.buffer === first.source.buffer &&
      from.offsets.length === first.source.offsets.length &&
      sameIndices(from.sizes, first.source.sizes) &&
      to.buffer === first.destination.buffer &&
      sameIndices(to.offsets, first.destination.offsets) &&
      sameIndices(to.sizes, first.destination.sizes);
    if (!isAlike) return noMatch("the copies differ in more than their sources' offsets");
    const copies = new Map<Value, Value>();
    for (const block of [thenBlock, elseBlock])
      for (const op of block.operations.slice(0, -2)) rewriter.clone(op, copies);
    const asValue = (item: Index): Value =>
      typeof item === "number"
        ? rewriter.create(arith.ConstantOp, { value: scalarAttr(item, index) }).result
        : (copies.get(item) ?? item);
    const offsets = first.source.offsets.map((offset, at) =>
      offset === from.offsets[at]
        ? offset
        : rewriter.create(arith.SelectOp, {
            condition,
            trueValue: asValue(offset),
            falseValue: asValue(from.offsets[at]),
          }).result,
    );
    rewriter.create(
      tile.CopyOp,
      { source: { ...from, offsets }, destination: to },
      { location: first.op.location },
    );
    return erase();
  },
});

export const mergeCopiesPass = definePass({
  name: "tilelang-merge-copies",
  summary: "Turns a branch between two copies of one tensor into one copy with selected offsets.",
  anchor: func.FuncOp,
  run: (root) => applyGreedily(root, [mergeCopies]),
});
