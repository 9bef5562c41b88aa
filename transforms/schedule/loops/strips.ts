/** Computes a strip of a tensor, which is some of its indices along one axis, from as near its sources as possible. */

import { ConstantOp } from "../../../dialects/arith/index.ts";
import {
  BroadcastOp,
  type Index,
  keptSizes,
  PermuteOp,
  type RegionOperand,
  resolved,
  resolveTensorAccess,
  SplatOp,
  toOperand,
} from "../../../dialects/tile/index.ts";
import {
  type Builder,
  Elementwise,
  hasType,
  type Operation,
  splatAttr,
  splatValueOf,
  TensorType,
  type UseIndex,
  Value,
} from "../../../ir/index.ts";
import { Integers } from "./integers.ts";

export type Strip = readonly [start: Index, width: number];

/** Whether each of the tensor's axes is one of the region's, with a static size. */
export function isStaticRegion(operand: RegionOperand, { shape }: TensorType): boolean {
  const { region } = resolved(resolveTensorAccess(operand, shape));
  return region.kept.length === shape.length && keptSizes(region).every((size) => typeof size === "number");
}

export function stripOfRegion(
  builder: Builder,
  operand: RegionOperand,
  { shape }: TensorType,
  axis: number,
  [start, width]: Strip,
): RegionOperand {
  const { region } = resolved(resolveTensorAccess(operand, shape));
  const own = region.kept[axis];
  const integers = new Integers(builder);
  const offset = region.offsets[own];
  const moved = typeof start === "number" ? integers.offset(offset, start) : integers.add(offset, start);
  return (
    toOperand({
      ...region,
      offsets: region.offsets.with(own, moved),
      sizes: region.sizes.with(own, width),
    }) ?? operand
  );
}

/** Gives the strip of a tensor that is neither element-wise nor a rearrangement, such as a load. */
export type StripSource = (value: Value<TensorType>, axis: number, result: TensorType) => Value;

export class StripBuilder {
  readonly #known: Map<Value, Value>[] = [];

  constructor(
    private readonly builder: Builder,
    private readonly width: number,
    private readonly uses: UseIndex,
    private readonly source: StripSource,
  ) {}

  of(value: Value, axis: number): Value {
    if (!hasType(value, TensorType)) return value;
    this.#known[axis] ??= new Map();
    const part = this.#known[axis].get(value) ?? this.#build(value, axis);
    this.#known[axis].set(value, part);
    return part;
  }

  #build(value: Value<TensorType>, axis: number): Value {
    const { shape, element } = value.type;
    const result = TensorType.get({ shape: shape.with(axis, this.width), element });
    const op = this.uses.definingOp(value);
    const again = (producer: Operation, along?: number): Value => {
      const operands = producer.operands.map((it) => (along === undefined ? it : this.of(it, along)));
      return this.builder.insert(producer.with({ operands, results: [new Value(result, value.name)] }))
        .results[0];
    };
    const [broadcast, constant, permute] = [BroadcastOp.match(op), ConstantOp.match(op), PermuteOp.match(op)];
    const splat = constant && splatValueOf(constant.value);
    if (splat) return this.builder.create(ConstantOp, { value: splatAttr(result, splat) }).result;
    if (op && (SplatOp.is(op) || broadcast?.dim === axis)) return again(op);
    if (broadcast) return again(broadcast.op, broadcast.dim < axis ? axis - 1 : axis);
    if (permute) return again(permute.op, permute.order[axis]);
    if (op?.results.length === 1 && op.hasTrait(Elementwise)) return again(op, axis);
    return this.source(value, axis, result);
  }
}
