/** Scalar math to llvm and ptx. Floats narrower than f32 are computed in f32 and rounded once more. */

import { fastMath } from "../../dialects/arith/index.ts";
import * as llvm from "../../dialects/llvm/index.ts";
import { mathDialect } from "../../dialects/math/index.ts";
import {
  FloatAttr,
  f32,
  f64,
  findOp,
  IntegerAttr,
  type OpDefinition,
  type Operation,
  type Value,
} from "../../ir/index.ts";
import {
  applyConversion,
  type ConversionPattern,
  type ConversionRewriter,
  inDialects,
} from "../../rewrites/index.ts";
import { defineKernelPass } from "../../transforms/kernel-pass.ts";
import { isMinifloat, llvmType, lowering } from "../llvm-builder/conversion.ts";
import { decoded, encoded } from "../llvm-builder/narrow-floats.ts";
import { type Scalars, wideFormat } from "../llvm-builder/scalars.ts";
import { isSingle } from "./building-blocks.ts";
import { cosh, erf, erfc, exp, exp2, expm1, sinh, tanh } from "./exponential.ts";
import { acosh, asinh, atanh, cbrt, fpowi, log, log1p, log2, log10, powf } from "./logarithmic.ts";
import { acos, asin, atan, atan2, sincos, tan } from "./trigonometric.ts";

type Lowering = (s: Scalars, ...operands: Value[]) => Value | readonly Value[];
type Table = Readonly<Record<string, Lowering>>;

/** On f32 or f64 operands. */
const accurate: Table = {
  ...{ exp, exp2, expm1, log, log2, log10, log1p, powf, cbrt, erf, erfc },
  ...{ tan, asin, acos, atan, atan2, sinh, cosh, tanh, asinh, acosh, atanh },
  sin: (s, x) => sincos(s, x).sin,
  cos: (s, x) => sincos(s, x).cos,
  sincos: (s, x) => Object.values(sincos(s, x)),
  sqrt: (s, x) => s.sqrt(x),
  rsqrt: (s, x) => (isSingle(x) ? s.approx("rsqrt", x, { subnormals: true }) : s.fdiv(1, s.sqrt(x))),
  absf: (s, x) => s.fabs(x),
  copysign: (s, x, sign) => s.copysign(x, sign),
  fma: (s, a, b, c) => s.fma(a, b, c),
  clampf: (s, x, low, high) => s.maximum(s.minimum(x, high), low),
  floor: (s, x) => s.unary(llvm.FloorOp, x),
  ceil: (s, x) => s.unary(llvm.CeilOp, x),
  trunc: (s, x) => s.ftrunc(x),
  roundeven: (s, x) => s.unary(llvm.RoundEvenOp, x),
  // Adding a half itself would carry the number just below a half up to one.
  round: (s, x) => s.ftrunc(s.fadd(x, s.copysign(0.5 - 2 ** -(wideFormat(x).fractionBits + 2), x))),
};

/** On f32 operands, under `fastmath<afn>`. */
const approximate: Table = {
  exp2: (s, x) => s.approx("ex2", x),
  exp: (s, x) => s.approx("ex2", s.fmul(x, Math.LOG2E)),
  log2: (s, x) => s.approx("lg2", x),
  log: (s, x) => s.fmul(s.approx("lg2", x), Math.LN2),
  log10: (s, x) => s.fmul(s.approx("lg2", x), Math.log10(2)),
  tanh: (s, x) => s.approx("tanh", x),
  sin: (s, x) => s.approx("sin", x),
  cos: (s, x) => s.approx("cos", x),
  sqrt: (s, x) => s.approx("sqrt", x),
  rsqrt: (s, x) => s.approx("rsqrt", x),
};

/** Given the magnitude, and the smallest normal number of the operand's own type. */
const classifiers: Readonly<Record<string, (s: Scalars, a: Value, leastNormal: number) => Value>> = {
  isnan: (s, a) => s.fcmp("uno", a, a),
  isinf: (s, a) => s.fcmp("oeq", a, Infinity),
  isfinite: (s, a) => s.fcmp("olt", a, Infinity),
  isnormal: (s, a, leastNormal) => s.and(s.fcmp("olt", a, Infinity), s.fcmp("oge", a, leastNormal)),
};

const leastExponents: Readonly<Record<string, number>> = {
  f64: -1022,
  f32: -126,
  bf16: -126,
  f8E8M0FNU: -127,
  f8E4M3FN: -6,
};

function ipowi(s: Scalars, base: Value, exponent: Value): Value {
  const [, , power] = s.loop(
    [base, exponent, s.constant(base.type, 1)],
    ([, rest]) => s.icmp("ne", rest, 0),
    ([square, rest, product]) => [
      s.mul(square, square),
      s.lshr(rest, 1),
      s.select(s.icmp("ne", s.and(rest, 1), 0), s.mul(product, square), product),
    ],
  );
  // With a negative exponent, only 1 and -1 give anything but zero.
  const vanishes = s.and(s.icmp("slt", exponent, 0), s.icmp("ugt", s.add(base, 1), 2));
  return s.select(vanishes, 0, power);
}

const integer: Table = {
  absi: (s, x) => s.binary(llvm.SMaxOp, x, s.sub(0, x)),
  ctpop: (s, operand) => s.builder.create(llvm.CtPopOp, { operand }).result,
  ctlz: (s, operand) => s.builder.create(llvm.CtlzOp, { operand, is_zero_poison: false }).result,
  cttz: (s, x) => s.builder.create(llvm.CtPopOp, { operand: s.and(s.not(x), s.sub(x, 1)) }).result,
  ipowi,
};

function widened(s: Scalars, value: Value, op: Operation, rewriter: ConversionRewriter): Value {
  return value.type === f64 ? value : s.fpext(decoded(s, value, op, rewriter), f32);
}

function isSquaring(op: Operation, rewriter: ConversionRewriter): boolean {
  const exponent = /pow[fi]$/.test(op.name) ? rewriter.constant(op.operands[1]) : undefined;
  return (FloatAttr.is(exponent) || IntegerAttr.is(exponent)) && Number(exponent.value) === 2;
}

function lowerFloat(name: string, s: Scalars, op: Operation, rewriter: ConversionRewriter): readonly Value[] {
  const { type } = op.results[0];
  // Through f32, this one would round twice.
  if (name === "fma" && !isMinifloat(type)) return [s.fma(op.operands[0], op.operands[1], op.operands[2])];
  const x = widened(s, op.operands[0], op, rewriter);
  const round = (results: Value | readonly Value[]): Value[] =>
    [results].flat().map((y) => encoded(s, y, type, op));
  if (isSquaring(op, rewriter)) return round(s.fmul(x, x));
  if (name === "fpowi") return round(fpowi(s, s.fpext(x, f64), rewriter.convertedOne(op.operands[1])));
  const { fastmath } = op.attributes;
  const relaxed = x.type === f32 && fastMath.definition.is(fastmath) && fastmath.flags.includes("afn");
  const others = op.operands.slice(1).map((value) => widened(s, value, op, rewriter));
  return round(((relaxed && approximate[name]) || accurate[name])(s, x, ...others));
}

function patternFor(root: OpDefinition): ConversionPattern[] {
  const name = root.name.slice("math.".length);
  if (name in integer) return [lowering(root, (s, operands) => integer[name](s, ...operands))];
  if (name in accurate || name === "fpowi")
    return [lowering(root, (s, _, { op }, rewriter) => lowerFloat(name, s, op, rewriter))];
  if (!(name in classifiers)) return [];
  return [
    lowering(root, (s, _, { op }, rewriter) => {
      const [x] = op.operands;
      return classifiers[name](
        s,
        s.fabs(widened(s, x, op, rewriter)),
        2 ** (leastExponents[x.type.text] ?? -14),
      );
    }),
  ];
}

export const mathToLlvmPass = defineKernelPass({
  name: "convert-math-to-llvm",
  summary: "Expands scalar math in kernels into llvm and ptx ops, with no library.",
  run(kernel) {
    if (!findOp(kernel, inDialects("math"))) return kernel;
    return applyConversion(kernel, {
      patterns: mathDialect.operations.flatMap(patternFor),
      illegal: inDialects("math"),
      legal: (op) => op.definition.dialect !== "math",
      convertType: llvmType,
      carried: false,
    });
  },
});
