/** Integer division. The hardware has none, so a constant divisor becomes a shift or a multiplication. */

import * as arith from "../../dialects/arith/index.ts";
import * as llvm from "../../dialects/llvm/index.ts";
import { bitWidth, IntegerAttr, type ProducerLookup, type Value } from "../../ir/index.ts";
import type { ConversionPattern } from "../../rewrites/index.ts";
import { lowering } from "../llvm-builder/conversion.ts";
import type { Scalars } from "../llvm-builder/scalars.ts";

/** A divisor, with its value if that is a positive constant that one of the cheap forms can serve. */
interface Divisor {
  readonly value: Value;
  readonly known: bigint | undefined;
}

function divisorOf(value: Value, lookup: ProducerLookup): Divisor {
  const constant = lookup.constant(value);
  const usable = IntegerAttr.is(constant) && constant.value > 0n && [32, 64].includes(bitWidth(value.type));
  return { value, known: usable ? constant.value : undefined };
}

const isPowerOfTwo = (n: bigint): boolean => (n & (n - 1n)) === 0n;

/** Granlund and Montgomery's method. */
function divideUnsigned(s: Scalars, n: Value, { value, known }: Divisor): Value {
  if (known === undefined) return s.binary(llvm.UDivOp, n, value);
  const shift = BigInt(known.toString(2).length - 1);
  if (isPowerOfTwo(known)) return s.lshr(n, shift);
  const width = BigInt(bitWidth(n.type));
  const multiplier = (1n << (width + shift)) / known + 1n;
  if (multiplier * known - (1n << (width + shift)) <= 1n << shift)
    return s.lshr(s.mulHigh(n, multiplier), shift);
  // The exact multiplier needs one more bit than a register has; n itself supplies that bit's share.
  const partial = s.mulHigh(n, (2n << (width + shift)) / known + 1n);
  return s.lshr(s.add(s.lshr(s.sub(n, partial), 1), partial), shift);
}

function signMask(s: Scalars, n: Value): Value {
  return s.ashr(n, bitWidth(n.type) - 1);
}

function divideSigned(s: Scalars, n: Value, divisor: Divisor): Value {
  if (divisor.known === undefined) return s.binary(llvm.SDivOp, n, divisor.value);
  const sign = signMask(s, n);
  const applySign = (x: Value): Value => s.sub(s.xor(x, sign), sign);
  return applySign(divideUnsigned(s, applySign(n), divisor));
}

/** Moves the quotient one step away from zero if it is inexact and on the given side of zero. */
function divideRounding(s: Scalars, n: Value, divisor: Divisor, direction: 1 | -1): Value {
  const quotient = divideSigned(s, n, divisor);
  const inexact = s.icmp("ne", s.mul(quotient, divisor.value), n);
  const onSide = s.icmp(direction === 1 ? "sge" : "slt", s.xor(n, divisor.value), 0);
  return s.select(s.and(inexact, onSide), s.add(quotient, direction), quotient);
}

function division(
  root: arith.IntegerBinaryOp,
  lower: (s: Scalars, n: Value, divisor: Divisor) => Value,
): ConversionPattern {
  return lowering(root, (s, [n, divisor], _view, rewriter) => lower(s, n, divisorOf(divisor, rewriter)));
}

export const divisionPatterns = [
  division(arith.DivUIOp, divideUnsigned),
  division(arith.DivSIOp, divideSigned),
  division(arith.RemUIOp, (s, n, divisor) => {
    if (divisor.known === undefined) return s.binary(llvm.URemOp, n, divisor.value);
    if (isPowerOfTwo(divisor.known)) return s.and(n, divisor.known - 1n);
    return s.sub(n, s.mul(divideUnsigned(s, n, divisor), divisor.value));
  }),
  division(arith.RemSIOp, (s, n, divisor) => {
    if (divisor.known === undefined) return s.binary(llvm.SRemOp, n, divisor.value);
    return s.sub(n, s.mul(divideSigned(s, n, divisor), divisor.value));
  }),
  division(arith.CeilDivUIOp, (s, n, divisor) =>
    s.select(s.icmp("eq", n, 0), n, s.add(divideUnsigned(s, s.sub(n, 1), divisor), 1)),
  ),
  division(arith.CeilDivSIOp, (s, n, divisor) => divideRounding(s, n, divisor, 1)),
  division(arith.FloorDivSIOp, (s, n, divisor) => {
    if (divisor.known === undefined) return divideRounding(s, n, divisor, -1);
    const sign = signMask(s, n);
    return s.xor(divideUnsigned(s, s.xor(n, sign), divisor), sign);
  }),
];
