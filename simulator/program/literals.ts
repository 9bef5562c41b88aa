import { type FloatName, floatToBits } from "../../numerics/index.ts";
import type { Operand, ScalarType } from "../ptx/syntax.ts";

export type Literal = Extract<Operand, { kind: "integer" | "float" }>;

/** The bits that a literal has where `type` is expected. */
export function literalBits(literal: Literal, type: ScalarType): bigint {
  if (literal.kind === "integer") {
    const { name } = type;
    return name === "f32" || name === "f64" ? floatToBits(name, Number(literal.value)) : literal.value;
  }
  if (literal.bits !== undefined && literal.width === type.bits) return literal.bits;
  const narrow: FloatName = type.name === "bf16" ? "bf16" : "f16";
  return floatToBits(type.bits >= 64 ? "f64" : type.bits === 32 ? "f32" : narrow, literal.value);
}
