import * as arith from "../../dialects/arith/index.ts";
import type { Builder } from "../../ir/builder.ts";
import { bitWidth, elementTypeOf, f32, type Type, type Value, withElementType } from "../../ir/index.ts";

/** Between float types. */
export function convert(rewriter: Builder, source: Value, element: Type): Value {
  const result = withElementType(source.type, element);
  if (result === source.type) return source;
  const widening = bitWidth(element) - bitWidth(elementTypeOf(source.type));
  if (widening === 0) return convert(rewriter, convert(rewriter, source, f32), element);
  return rewriter.create(widening > 0 ? arith.ExtFOp : arith.TruncFOp, { source, result }).result;
}
