import * as llvm from "../../dialects/llvm/index.ts";
import { bitWidth, type Value } from "../../ir/index.ts";
import { type Scalars, wideFormat } from "../llvm-builder/scalars.ts";

/** The exact remainder of f32 or f64 values, by long division of their significands. */
export function floatRemainder(s: Scalars, x: Value, y: Value): Value {
  const { fractionBits, bias } = wideFormat(x);
  const [dividend, divisor] = [s.fabs(x), s.fabs(y)];
  const split = (a: Value): [significand: Value, exponent: Value] => {
    const exponent = s.binary(llvm.UMaxOp, s.lshr(s.bits(a), fractionBits), 1);
    return [s.sub(s.bits(a), s.shl(s.sub(exponent, 1), fractionBits)), exponent];
  };
  const divide = (): Value[] => {
    const [[top, topExponent], [bottom, bottomExponent]] = [split(dividend), split(divisor)];
    const spareBits = bitWidth(x.type) - fractionBits - 1;
    const [rest] = s.loop(
      [s.binary(llvm.URemOp, top, bottom), s.sub(topExponent, bottomExponent)],
      ([, gap]) => s.icmp("sgt", gap, 0),
      ([partial, gap]) => {
        const step = s.binary(llvm.SMinOp, gap, spareBits);
        return [s.binary(llvm.URemOp, s.shl(partial, step), bottom), s.sub(gap, step)];
      },
    );
    return [s.copysign(s.scale(s.uitofp(rest, x.type), s.sub(bottomExponent, bias + fractionBits)), x)];
  };
  const finite = s.and(s.fcmp("olt", dividend, Infinity), s.fcmp("ogt", divisor, 0));
  const needed = s.and(finite, s.fcmp("oge", dividend, divisor));
  return s.branch(needed, divide, () => [s.select(finite, x, Number.NaN)])[0];
}
