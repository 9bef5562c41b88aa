import {
  applyConversion,
  type Builder,
  defineConversion,
  definePass,
  f32,
  floatAttr,
  i8,
  inDialects,
  replaceWith,
  splatAttr,
  type TensorType,
  tensorType,
  type Value,
} from "tile-opt";
import { arith, func, math } from "tile-opt/dialects";
import { BYTE_RANGE, DequantizeOp, QuantizedType, QuantizeOp, UnwrapOp, WrapOp } from "./dialect.ts";

/** `lhs` combined with one number for all its elements. */
function withNumber(
  builder: Builder,
  op: typeof arith.AddFOp,
  lhs: Value,
  number: number,
  type: TensorType,
): Value {
  const rhs = builder.create(arith.ConstantOp, { value: splatAttr(type, floatAttr(number, f32)) }).result;
  return builder.create(op, { lhs, rhs }).result;
}

const lowerQuantize = defineConversion({
  name: "lower-quantize",
  root: QuantizeOp,
  rewrite({ source, result }, rewriter) {
    const { type } = source;
    const { scale, zero } = result.type.affine;
    const steps = withNumber(rewriter, arith.DivFOp, source, scale, type);
    let level: Value = rewriter.create(math.RoundEvenOp, { operand: steps }).result;
    level = withNumber(rewriter, arith.AddFOp, level, zero, type);
    level = withNumber(rewriter, arith.MaxNumFOp, level, BYTE_RANGE.min, type);
    level = withNumber(rewriter, arith.MinNumFOp, level, BYTE_RANGE.max, type);
    return replaceWith(
      rewriter.create(arith.FPToSIOp, { source: level, result: tensorType(type.shape, i8) }).result,
    );
  },
});

const lowerDequantize = defineConversion({
  name: "lower-dequantize",
  root: DequantizeOp,
  rewrite({ source, result: { type } }, rewriter) {
    const { scale, zero } = source.type.affine;
    const level = rewriter.create(arith.SIToFPOp, {
      source: rewriter.convertedOne(source),
      result: type,
    }).result;
    return replaceWith(
      withNumber(rewriter, arith.MulFOp, withNumber(rewriter, arith.SubFOp, level, zero, type), scale, type),
    );
  },
});

const lowerWrap = defineConversion({
  name: "lower-wrap",
  root: WrapOp,
  rewrite: ({ source }) => replaceWith(source),
});

const lowerUnwrap = defineConversion({
  name: "lower-unwrap",
  root: UnwrapOp,
  rewrite: ({ source }, rewriter) => replaceWith(rewriter.convertedOne(source)),
});

export const quantToArith = definePass({
  name: "quant-to-arith",
  summary: "Lowers quantized tensors to tensors of bytes, and their ops to arith and math.",
  anchor: func.FuncOp,
  run: (op) =>
    applyConversion(op, {
      patterns: [lowerQuantize, lowerDequantize, lowerWrap, lowerUnwrap],
      illegal: inDialects("quant"),
      convertType: (type) => (QuantizedType.is(type) ? tensorType(type.shape, i8) : undefined),
    }),
});
