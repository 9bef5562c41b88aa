import * as arith from "../../../dialects/arith/index.ts";
import { ConcatOp, IotaOp, SplatOp } from "../../../dialects/tile/index.ts";
import type { IndexedAccess } from "../../../dialects/tile/indexed.ts";
import {
  type Builder,
  bitWidth,
  elementCount,
  hasType,
  i1,
  i32,
  index,
  TensorType,
  tensorType,
  type Value,
} from "../../../ir/index.ts";
import { Tiles } from "../mmas/tiles.ts";

/** The `rows` with which `tile.copy_rows` reads, from the access's corner, the rows along its last axis. */
export function indexMatrix(builder: Builder, { indices, indexedRank, shape, mask }: IndexedAccess): Value {
  const tiles = new Tiles(builder);
  const leading = shape.slice(0, -1);
  const count = elementCount(leading);
  const element = indices.some((tensor) => tensor && bitWidth(tensor.type.element) > 32) ? index : i32;
  const column = tensorType([count, 1], element);
  const spread = (tensor: Value<TensorType>): Value<TensorType> =>
    tiles.reshape(
      leading.reduce(
        (part, extent, axis) => (axis < part.type.shape.length ? part : tiles.broadcast(part, axis, extent)),
        tensor,
      ),
      column.shape,
    );
  const widened = (source: Value<TensorType>): Value =>
    source.type.element === element
      ? source
      : builder.create(element === index ? arith.IndexCastOp : arith.ExtSIOp, { source, result: column })
          .result;

  const columns = indices.slice(0, -1).map((tensor, axis): Value => {
    if (tensor) return widened(spread(tensor));
    // The tile's axes after the indexed ones run along the buffer's last axes.
    const dim = axis + shape.length - indices.length;
    return dim < indexedRank
      ? arith.constant(builder, 0, column)
      : spread(builder.create(IotaOp, { dim, result: tensorType(leading, element) }).result);
  });
  if (mask) {
    // A row outside the buffer reads as zeros, as a masked one does.
    const at = indices.findIndex(Boolean);
    const condition = hasType(mask, TensorType)
      ? spread(mask)
      : builder.create(SplatOp, { value: mask, result: tensorType(column.shape, i1) }).result;
    const falseValue = arith.constant(builder, -1, column);
    columns[at] = builder.create(arith.SelectOp, { condition, trueValue: columns[at], falseValue }).result;
  }
  const result = tensorType([count, columns.length], element);
  return columns.length === 1
    ? columns[0]
    : builder.create(ConcatOp, { sources: columns, dim: 1, result }).result;
}
