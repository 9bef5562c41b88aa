import * as arith from "../../dialects/arith/index.ts";
import {
  AllocOp,
  GetOp,
  LoadOp,
  SetOp,
  SharedLayoutAttr,
  StoreOp,
  sharedType,
} from "../../dialects/tile/index.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import type { Index } from "../../interfaces/regions.ts";
import {
  bitWidth,
  elementTypeOf,
  i8,
  i64,
  index,
  integerType,
  type Type,
  type Value,
  withElementType,
} from "../../ir/index.ts";
import type { ConversionRewriter } from "../../rewrites/conversion-types.ts";
import { Elements } from "./elements.ts";

const bitsOf = (type: Type): Type => integerType(bitWidth(elementTypeOf(type)));

/** A scratch buffer, which holds i1, 4-bit and index elements as the integers that memory has. */
export class Scratch {
  private readonly element: Type;
  readonly buffer: Value;

  constructor(
    private readonly rewriter: ConversionRewriter,
    shape: readonly number[],
    element: Type,
  ) {
    this.element = bitWidth(element) < 8 ? i8 : element === index ? i64 : element;
    const { slabBytes } = sharedLayoutOf(sharedType(shape, this.element));
    this.buffer = rewriter.create(
      AllocOp,
      { result: sharedType(shape, this.element, SharedLayoutAttr.get({ slabBytes })) },
      { name: "scratch" },
    ).result;
  }

  storable(value: Value): Value {
    const e = new Elements(this.rewriter);
    if (elementTypeOf(value.type) === this.element) return value;
    if (this.element === i64) return e.cast(arith.IndexCastOp, value, i64);
    return e.cast(arith.ExtUIOp, e.cast(arith.BitcastOp, value, bitsOf(value.type)), i8);
  }

  restored(result: Type, load: (type: Type) => Value): Value {
    const e = new Elements(this.rewriter);
    const source = load(withElementType(result, this.element));
    if (result === source.type) return source;
    if (this.element === i64) return e.cast(arith.IndexCastOp, source, index);
    return e.cast(arith.BitcastOp, e.cast(arith.TruncIOp, source, bitsOf(result)), elementTypeOf(result));
  }

  store(value: Value, offsets: readonly Index[] = []): void {
    this.rewriter.create(StoreOp, {
      value: this.storable(value),
      destination: { buffer: this.buffer, offsets },
    });
  }

  load(type: Type, offsets: readonly Index[] = []): Value {
    return this.restored(
      type,
      (result) => this.rewriter.create(LoadOp, { source: { buffer: this.buffer, offsets }, result }).result,
    );
  }

  set(value: Value, offsets: readonly Index[]): void {
    this.rewriter.create(SetOp, {
      value: this.storable(value),
      destination: { buffer: this.buffer, offsets },
    });
  }

  get(type: Type, offsets: readonly Index[]): Value {
    return this.restored(
      type,
      (result) => this.rewriter.create(GetOp, { source: { buffer: this.buffer, offsets }, result }).result,
    );
  }
}
