import * as arith from "../../../dialects/arith/index.ts";
import {
  BitcastOp,
  BroadcastOp,
  elementOf,
  LoadOp,
  literalExtents,
  PermuteOp,
  ReshapeOp,
  SliceOp,
} from "../../../dialects/tile/index.ts";
import type { RegionOperand } from "../../../interfaces/regions.ts";
import { whole } from "../../../interfaces/regions.ts";
import type { Builder, Type } from "../../../ir/index.ts";
import {
  bitWidth,
  FloatType,
  hasType,
  sameShape,
  TensorType,
  tensorType,
  type Value,
  withElementType,
} from "../../../ir/index.ts";
import { asTensor } from "./instruction.ts";

/** Moves whole tensors about, and converts them. */
export class Tiles {
  constructor(readonly builder: Builder) {}

  /** The operand as a tensor of this shape. */
  load(source: RegionOperand, shape: readonly number[] = literalExtents(source) ?? []): Value<TensorType> {
    if (hasType(source.buffer, TensorType)) return this.reshape(source.buffer, shape);
    return this.builder.create(LoadOp, { source, result: tensorType(shape, elementOf(source)) }).result;
  }

  reshape(source: Value<TensorType>, shape: readonly number[]): Value<TensorType> {
    if (sameShape(source.type.shape, shape)) return source;
    return this.builder.create(ReshapeOp, { source, result: tensorType(shape, source.type.element) }).result;
  }

  permute(source: Value<TensorType>, order: readonly number[]): Value<TensorType> {
    const { shape, element } = source.type;
    return this.builder.create(PermuteOp, {
      source,
      order,
      result: tensorType(
        order.map((axis) => shape[axis]),
        element,
      ),
    }).result;
  }

  /** Splits the axes as `parts`, reorders those, and merges them into `shape`. */
  shuffle(
    source: Value<TensorType>,
    parts: readonly number[],
    order: readonly number[],
    shape: readonly number[] = source.type.shape,
  ): Value<TensorType> {
    return this.reshape(this.permute(this.reshape(source, parts), order), shape);
  }

  /** One position on an axis, which goes. */
  pick(source: Value<TensorType>, axis: number, position: number): Value<TensorType> {
    const { shape, element } = source.type;
    const offsets = shape.map((_, i) => (i === axis ? position : 0));
    const slice =
      shape[axis] === 1
        ? source
        : this.builder.create(SliceOp, { source, offsets, result: tensorType(shape.with(axis, 1), element) })
            .result;
    return this.reshape(slice, shape.toSpliced(axis, 1));
  }

  broadcast(source: Value<TensorType>, dim: number, extent: number): Value<TensorType> {
    const { shape, element } = source.type;
    return this.builder.create(BroadcastOp, {
      source,
      dim,
      result: tensorType(shape.toSpliced(dim, 0, extent), element),
    }).result;
  }

  /** Repeats each element along an axis, until that has this extent. */
  stretch(source: Value<TensorType>, axis: number, extent: number): Value<TensorType> {
    const { shape } = source.type;
    return shape[axis] === extent
      ? source
      : this.reshape(this.broadcast(source, axis + 1, extent / shape[axis]), shape.with(axis, extent));
  }

  bitcast(source: Value<TensorType>, element: Type): Value<TensorType> {
    const { shape } = source.type;
    const last = (shape[shape.length - 1] * bitWidth(source.type.element)) / bitWidth(element);
    return this.builder.create(BitcastOp, { source, result: tensorType(shape.with(-1, last), element) })
      .result;
  }

  /** To a type that holds every value. Integers are signed. */
  widen(source: Value<TensorType>, element: Type): Value<TensorType> {
    const from = source.type.element;
    if (from === element) return source;
    const definition = FloatType.is(from)
      ? arith.ExtFOp
      : FloatType.is(element)
        ? arith.SIToFPOp
        : arith.ExtSIOp;
    return this.tensor(
      this.builder.create(definition, { source, result: withElementType(source.type, element) }).result,
    );
  }

  /** For the result of an element-wise op on tensors. */
  tensor(value: Value): Value<TensorType> {
    return asTensor(whole(value));
  }
}
