import {
  defineDialect,
  defineOp,
  f32,
  i32,
  opError,
  Pure,
  TensorType,
  typeConstraint,
  type Value,
} from "tile-opt";
import { tile } from "tile-opt/dialects";
import { along, LANES, LayoutNeeds, registerLayout } from "tile-opt/lowering";
import { MemoryAccesses, type ResolvedRegion, resolved, resolveRegion } from "tile-opt/memory";

const Rows = typeConstraint<TensorType>(
  `a matrix of f32 whose rows are a multiple of ${LANES} long`,
  (type): type is TensorType =>
    TensorType.is(type) && type.element === f32 && type.shape.length === 2 && type.shape[1] % LANES === 0,
);

export const SoftmaxOp = defineOp({
  name: "warp.softmax",
  summary: "The softmax of each row.",
  operands: { source: Rows },
  results: { result: Rows },
  traits: [Pure],
  inferResults: ({ source }) => ({ result: source.type }),
  format: "$source attr-dict",
});

LayoutNeeds.attach(SoftmaxOp, ({ op, source, result }) => ({
  tensors({ warps }) {
    const [rows, columns] = source.type.shape;
    if (rows % warps !== 0) throw opError(op, `cannot deal ${rows} rows to ${warps} warps`);
    // A thread's registers run along a row first, so that each row is a slice of them.
    const layout = registerLayout(2, {
      register: [along(1, columns / LANES, LANES), along(0, rows / warps, warps)],
      lane: [along(1, LANES, 1)],
      warp: [along(0, warps, 1)],
    });
    return [source, result].map((value) => ({ value, choices: [layout] }));
  },
}));

export const HistogramOp = defineOp({
  name: "warp.histogram",
  summary: "Adds one to the bin that each element names. An element that names no bin is ignored.",
  operands: {
    keys: typeConstraint<TensorType>(
      "a tensor of i32",
      (type): type is TensorType => TensorType.is(type) && type.element === i32,
    ),
    bins: typeConstraint<tile.SharedType>(
      "a shared vector of i32",
      (type): type is tile.SharedType =>
        tile.SharedType.is(type) && type.element === i32 && type.shape.length === 1,
    ),
  },
  format: "$keys `into` $bins attr-dict",
});

export function binsOf(buffer: Value): ResolvedRegion {
  return resolved(resolveRegion({ buffer, offsets: [] }));
}

MemoryAccesses.attach(HistogramOp, ({ bins }) => [{ kind: "atomic", region: binsOf(bins) }]);

export const warpDialect = defineDialect({
  name: "warp",
  summary: "Ops that are lowered by hand to threads.",
  operations: [SoftmaxOp, HistogramOp],
});
