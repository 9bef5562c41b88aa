/**
 * A program often copies a table into a fragment, and then branches on one entry at a time. Reading that entry from
 * global memory instead makes it a scalar that the scheduler can follow, so the loads under the branch run ahead.
 */
import {
  applyGreedily,
  definePass,
  definePattern,
  Elementwise,
  effectsOf,
  elementTypeOf,
  index,
  MemRefType,
  noMatch,
  type Rewriter,
  replaceWith,
  scalarAttr,
  splatValueOf,
  TensorType,
  Value,
} from "tile-opt";
import { arith, func, tile } from "tile-opt/dialects";
import { type Index, resolved, resolveTensorAccess } from "tile-opt/memory";

const MOST_OPS_DEEP = 4;

function isReadOnly(buffer: Value, rewriter: Rewriter): boolean {
  return (
    MemRefType.is(buffer.type) &&
    rewriter
      .users(buffer)
      .every((user) =>
        effectsOf(user)?.every(({ kind, value }) => kind === "read" || (value && value !== buffer)),
      )
  );
}

/** One element of a tensor that is computed element by element from constants and from memory that nothing writes. */
function recompute(
  tensor: Value,
  position: readonly Index[],
  rewriter: Rewriter,
  depth: number,
): Value | undefined {
  const op = rewriter.definingOp(tensor);
  const [splat, load] = [splatValueOf(rewriter.constant(tensor)), tile.LoadOp.match(op)];
  if (!TensorType.is(tensor.type)) return tensor;
  if (splat) return rewriter.create(arith.ConstantOp, { value: splat }).result;
  if (load) {
    const { region } = resolved(resolveTensorAccess(load.source, tensor.type.shape));
    if (
      !isReadOnly(region.buffer, rewriter) ||
      region.kept.length !== position.length ||
      region.kept.some((axis, at) => region.sizes[axis] !== load.result.type.shape[at])
    )
      return undefined;
    const asValue = (item: Index): Value =>
      typeof item === "number"
        ? rewriter.create(arith.ConstantOp, { value: scalarAttr(item, index) }).result
        : item;
    const offsets = region.offsets.map((offset, axis) => {
      const within = position[region.kept.indexOf(axis)];
      return within === undefined
        ? offset
        : rewriter.create(arith.AddIOp, { lhs: asValue(offset), rhs: asValue(within) }).result;
    });
    return rewriter.create(tile.GetOp, { source: { buffer: region.buffer, offsets } }).result;
  }
  if (!op?.hasTrait(Elementwise) || op.results.length > 1 || depth === MOST_OPS_DEEP) return undefined;
  const operands = op.operands.flatMap((operand) => recompute(operand, position, rewriter, depth + 1) ?? []);
  if (operands.length < op.operands.length) return undefined;
  return rewriter.insert(op.with({ operands, results: [new Value(elementTypeOf(tensor.type))] })).results[0];
}

/** Terminates: each application removes an extract. */
const rereadEntry = definePattern({
  name: "reread-entry",
  root: tile.ExtractOp,
  rewrite({ source, indices }, rewriter) {
    const entry = recompute(source, indices, rewriter, 0);
    return entry ? replaceWith(entry) : noMatch("the tensor does not come from read-only memory");
  },
});

export const rereadTablesPass = definePass({
  name: "tilelang-reread-tables",
  summary: "Reads single elements of a fragment from the read-only tensor that it was loaded from.",
  anchor: func.FuncOp,
  run: (root) => applyGreedily(root, [rereadEntry]),
});
