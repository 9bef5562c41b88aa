import * as arith from "../../dialects/arith/index.ts";
import { AllocOp, GetOp, LoadOp, SetOp, StoreOp } from "../../dialects/tile/index.ts";
import { SharedLayoutAttr } from "../../dialects/tile/layout-attrs.ts";
import { sharedLayoutOf } from "../../dialects/tile/shared-layout.ts";
import { sharedType } from "../../dialects/tile/types.ts";
import type { Index } from "../../interfaces/regions.ts";
import { index, type Type, type Value } from "../../ir/index.ts";
import { i1, i8, i64, withElementType } from "../../ir/types.ts";
import type { ConversionRewriter } from "../../rewrites/conversion-types.ts";

/** A scratch buffer, which holds i1 and index elements as the integers that memory has. */
export class Scratch {
  private readonly element: Type;
  readonly buffer: Value;

  constructor(
    private readonly rewriter: ConversionRewriter,
    shape: readonly number[],
    element: Type,
  ) {
    this.element = element === i1 ? i8 : element === index ? i64 : element;
    const { slabBytes } = sharedLayoutOf(sharedType(shape, this.element));
    this.buffer = rewriter.create(
      AllocOp,
      { result: sharedType(shape, this.element, SharedLayoutAttr.get({ slabBytes })) },
      { name: "scratch" },
    ).result;
  }

  storable(source: Value): Value {
    const result = withElementType(source.type, this.element);
    return result === source.type
      ? source
      : this.rewriter.create(this.element === i8 ? arith.ExtUIOp : arith.IndexCastOp, { source, result })
          .result;
  }

  restored(result: Type, load: (type: Type) => Value): Value {
    const source = load(withElementType(result, this.element));
    return result === source.type
      ? source
      : this.rewriter.create(this.element === i8 ? arith.TruncIOp : arith.IndexCastOp, { source, result })
          .result;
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
