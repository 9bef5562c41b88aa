/** What the ops compute. The interpreter holds a quantized tensor as a tile of its bytes. */
import { i8 } from "tile-opt";
import { defineRule, Tile } from "tile-opt/interpreter";
import { BYTE_RANGE, DequantizeOp, QuantizeOp, UnwrapOp, WrapOp } from "./dialect.ts";

function roundToEven(x: number): number {
  return Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

defineRule(WrapOp, ({ source }, agent) => [agent.tile(source)]);
defineRule(UnwrapOp, ({ source }, agent) => [agent.tile(source)]);

defineRule(QuantizeOp, ({ source, result }, agent) => {
  const { scale, zero } = result.type.affine;
  const { shape, elements } = agent.tile(source);
  const byteAt = (i: number): bigint => {
    const level = roundToEven(Math.fround(Number(elements[i]) / scale)) + zero;
    return BigInt(level > BYTE_RANGE.min ? Math.min(level, BYTE_RANGE.max) : BYTE_RANGE.min);
  };
  return [Tile.generate({ shape, element: i8 }, byteAt)];
});

defineRule(DequantizeOp, ({ source, result }, agent) => {
  const { scale, zero } = source.type.affine;
  const { elements } = agent.tile(source);
  return [Tile.generate(result.type, (i) => Math.fround((Number(elements[i]) - zero) * scale))];
});
