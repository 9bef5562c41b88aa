/** Writes ops on lanes: tensors whose dimensions are named by axes, and are broadcast only where they meet. */
import {
  Builder,
  bitWidth,
  DiagnosticError,
  elementTypeOf,
  FloatType,
  i1,
  index,
  type Location,
  type OpDefinition,
  type Operation,
  sameShape,
  scalarAttr,
  splatAttr,
  TensorType,
  type Type,
  tensorType,
  type Value,
  withElementType,
} from "tile-opt";
import { arith, tile } from "tile-opt/dialects";
import type { Index } from "tile-opt/memory";
import { type Affine, Axis, covers, extentsOf, type Lanes, Unknown, unionOf } from "./affine.ts";
import { heldAs } from "./types.ts";

/** A value of TileLang's, in every lane. Integers have a form; anything else is a constant, or has lanes. */
export interface Datum {
  readonly type: Type;
  readonly axes: readonly Axis[];
  readonly form?: Affine;
  readonly constant?: number;
  readonly value?: Value;
  /** Of a condition: those that it is the conjunction of. */
  readonly parts?: readonly Datum[];
  /** Of a condition: it says that the axis is below the limit. */
  readonly bound?: { readonly axis: Axis; readonly limit: Affine };
}

/** Ops that are built from named fields, whichever those are. */
export type AnyOp = OpDefinition<never, never> | { build(fields: never, location: Location): Operation };

export const typeOn = (axes: readonly Axis[], element: Type): Type =>
  axes.length === 0 ? element : tensorType(extentsOf(axes), element);

export class Emitter extends Builder {
  /** What has been computed in each block that is open. */
  readonly #known: Map<string, unknown>[] = [new Map()];

  constructor(readonly fastMath: boolean) {
    super();
  }

  refuse(message: string): never {
    throw new DiagnosticError(this.location, message);
  }

  /** Computes equal things once, so that they cancel in affine forms. */
  once<T>(key: string, make: () => T): T {
    const found = this.#known.findLast((scope) => scope.has(key));
    if (found) return found.get(key) as T;
    const made = make();
    this.#known[this.#known.length - 1].set(key, made);
    return made;
  }

  override capture(build: () => void): Operation[] {
    this.#known.push(new Map());
    try {
      return super.capture(build);
    } finally {
      this.#known.pop();
    }
  }

  /** The one result of an op. The verifier checks its fields. */
  emit(definition: AnyOp, fields: object): Value {
    return this.insert(definition.build(fields as never, this.location)).results[0];
  }

  literal(value: number | bigint, type: Type): Value {
    const element = elementTypeOf(type);
    const number = FloatType.is(element) ? Number(value) : BigInt.asIntN(bitWidth(element), BigInt(value));
    const scalar = scalarAttr(number, element);
    return this.once(`${scalar} ${type}`, () =>
      this.emit(arith.ConstantOp, { value: TensorType.is(type) ? splatAttr(type, scalar) : scalar }),
    );
  }

  reshape(source: Value, shape: readonly number[]): Value {
    const element = elementTypeOf(source.type);
    if (!TensorType.is(source.type))
      return shape.length === 0
        ? source
        : this.emit(tile.SplatOp, { value: source, result: tensorType(shape, element) });
    if (shape.length === 0)
      return this.emit(tile.ExtractOp, { source, indices: source.type.shape.map(() => 0) });
    return sameShape(source.type.shape, shape)
      ? source
      : this.emit(tile.ReshapeOp, { source, result: tensorType(shape, element) });
  }

  /** The same lanes on other axes, which include theirs. */
  spread({ value, axes }: Lanes, wanted: readonly Axis[]): Value {
    if (!covers(wanted, axes))
      this.refuse("a value that differs from thread to thread stands where all must agree");
    if (axes.length === 0) return this.reshape(value, extentsOf(wanted));
    const element = elementTypeOf(value.type);
    let present = wanted.filter((axis) => axes.includes(axis));
    let source = value;
    const order = present.map((axis) => axes.indexOf(axis));
    if (order.some((from, to) => from !== to))
      source = this.emit(tile.PermuteOp, { source, order, result: typeOn(present, element) });
    for (const [dim, axis] of wanted.entries()) {
      if (axes.includes(axis)) continue;
      present = present.toSpliced(dim, 0, axis);
      source = this.emit(tile.BroadcastOp, { source, dim, result: typeOn(present, element) });
    }
    return source;
  }

  #resized({ value: source, range }: Unknown, to: Type): Value {
    const from = elementTypeOf(source.type);
    if (from === to) return source;
    const isSigned = range.min < 0n;
    const [toOrFromIndex, wider] = isSigned
      ? [arith.IndexCastOp, arith.ExtSIOp]
      : [arith.IndexCastUIOp, arith.ExtUIOp];
    const cast =
      from === index
        ? arith.IndexCastOp
        : to === index
          ? toOrFromIndex
          : bitWidth(to) > bitWidth(from)
            ? wider
            : arith.TruncIOp;
    return this.once(`${source.id} as ${to} ${isSigned}`, () =>
      this.emit(cast, { source, result: withElementType(source.type, to) }),
    );
  }

  /** A form's value, modulo the range of `element`. */
  integer(form: Affine, element: Type, axes: readonly Axis[] = []): Value {
    const type = typeOn(axes, element);
    if (form.constant !== undefined) return this.literal(form.constant, type);
    if (!covers(axes, form.axes))
      this.refuse("an index that differs from thread to thread stands where all must agree");
    return this.once(`${form.key} : ${element} on ${axes.map(({ id }) => id)}`, () => {
      let start = axes.length === 0 ? undefined : form.uniform;
      const addends: Value[] = [];
      for (const [atom, factor] of start ? form.minus(start).terms : form.terms) {
        const from =
          atom instanceof Axis && factor === 1n && start && !start.equals(0) ? this.index(start) : undefined;
        if (from !== undefined) start = start?.times(0);
        const lhs =
          atom instanceof Axis
            ? this.emit(tile.IotaOp, { dim: axes.indexOf(atom), start: from, result: type })
            : this.spread({ value: this.#resized(atom, element), axes: atom.axes }, axes);
        addends.push(factor === 1n ? lhs : this.emit(arith.MulIOp, { lhs, rhs: this.literal(factor, type) }));
      }
      if (!start && form.offset !== 0n) addends.push(this.literal(form.offset, type));
      if (start && !start.equals(0))
        addends.push(
          start.terms.size === 0
            ? this.literal(start.offset, type)
            : this.reshape(this.integer(start, element), extentsOf(axes)),
        );
      return addends.reduce((lhs, rhs) => this.emit(arith.AddIOp, { lhs, rhs }));
    });
  }

  index(form: Affine): Index {
    const { number } = form;
    return number !== undefined && Number.isSafeInteger(number) ? number : this.integer(form, index);
  }

  held(datum: Datum, axes: readonly Axis[] = datum.axes): Value {
    const { type, form, constant = 0, value } = datum;
    if (form) return this.integer(form, heldAs(type), axes);
    return value
      ? this.spread({ value, axes: datum.axes }, axes)
      : this.literal(constant, typeOn(axes, heldAs(type)));
  }

  condition(datum: Datum): Value {
    if (datum.type !== i1) this.refuse(`a condition must be a bool, but is ${datum.type}`);
    return this.held(datum, []);
  }
}

/** The axes on which some data meet: in the order of a tensor that has them all, so that it need not be permuted. */
export function commonAxes(data: readonly Datum[]): readonly Axis[] {
  const all = unionOf(...data.map(({ axes }) => axes));
  const tensors = data.flatMap(({ value, axes, form }): readonly (readonly Axis[])[] =>
    value
      ? [axes]
      : [...(form?.terms.keys() ?? [])].filter((atom) => atom instanceof Unknown).map((atom) => atom.axes),
  );
  return tensors.find((axes) => axes.length === all.length) ?? all;
}
