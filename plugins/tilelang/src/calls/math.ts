/** Functions of numbers. */
import { bitWidth, f32, f64, i1 } from "tile-opt";
import { arith, math } from "tile-opt/dialects";
import type { Context } from "../context.ts";
import { conditional, reinterpretVector } from "../expressions.ts";
import type { Call } from "../tree.ts";
import { binary, bits, compare, constantOf, floatOp, lanewise, not, select } from "../values/arithmetic.ts";
import { cast } from "../values/casts.ts";
import type { AnyOp, Datum } from "../values/emitter.ts";
import type { Bitwise } from "../values/integers.ts";
import { type Combiner, combine } from "../values/reductions.ts";
import { isUnsigned, rangeOfType, scalarOf } from "../values/types.ts";
import type { CallRule, CallRules } from "./rule.ts";

type Operation = (c: Context, ...data: Datum[]) => Datum;

/** Its arguments are converted to the type of its result, as C's overloads have it. */
const onResultType =
  (apply: Operation): CallRule =>
  (c, { args, result }) =>
    apply(c, ...args.map((arg) => cast(c, c.evaluate(arg), scalarOf(result.type))));

const onOwnType =
  (apply: Operation): CallRule =>
  (c, { args, result }) =>
    cast(c, apply(c, ...args.map((arg) => c.evaluate(arg))), scalarOf(result.type));

function float(definition: AnyOp): Operation {
  return (c, ...data) => floatOp(c, definition, data, c.fastMath ? ["contract", "afn", "reassoc"] : []);
}

const approximate =
  (definition: AnyOp): Operation =>
  (c, ...data) =>
    floatOp(c, definition, data, ["afn"]);
const times = (c: Context, x: Datum, factor: number): Datum =>
  binary(c, "mul", x, constantOf(factor, x.type));
const reciprocal = (c: Context, x: Datum): Datum => binary(c, "div", constantOf(1, x.type), x);
const counted =
  (definition: AnyOp): Operation =>
  (c, x) =>
    lanewise(c, [x], x.type, (operand) => c.emit(definition, { operand }));
const classified =
  (definition: AnyOp): Operation =>
  (c, x) =>
    lanewise(c, [x], i1, (operand) => c.emit(definition, { operand }));
const bitwise = (kind: Bitwise): CallRule => onResultType((c, a, b) => bits(c, kind, a, b));
const combining = (kind: Combiner): CallRule => onResultType((c, a, b) => combine(c, kind, a, b));

export function absolute(c: Context, x: Datum): Datum {
  if (!x.form) return floatOp(c, math.AbsFOp, [x]);
  return isUnsigned(x.type) ? x : binary(c, "max", x, binary(c, "sub", constantOf(0, x.type), x));
}

/** Only the default rounding has a counterpart. */
function ieee(apply: (c: Context, data: Datum[]) => Datum): CallRule {
  return (c, { name, args }) => {
    const mode = c.tree.string(args.at(-1));
    if (mode !== undefined && mode !== "rn")
      c.refuse(`T.${name} with the rounding '${mode}' has no counterpart in tile-opt`);
    return apply(
      c,
      args.slice(0, mode === undefined ? undefined : -1).map((arg) => c.evaluate(arg)),
    );
  };
}

const exact = (definition: AnyOp): CallRule => ieee((c, data) => floatOp(c, definition, data, []));

function integerPower(c: Context, { args }: Call): Datum {
  const [base, exponent] = [c.evaluate(args[0]), c.number(args[1], "the exponent")];
  let power = constantOf(1, base.type);
  for (let i = 0; i < Math.abs(exponent); i++) power = i === 0 ? base : binary(c, "mul", power, base);
  return exponent < 0 ? reciprocal(c, power) : power;
}

const PLAIN: Readonly<Record<string, AnyOp>> = {
  exp: math.ExpOp,
  exp2: math.Exp2Op,
  log: math.LogOp,
  log2: math.Log2Op,
  log10: math.Log10Op,
  log1p: math.Log1pOp,
  sqrt: math.SqrtOp,
  rsqrt: math.RsqrtOp,
  pow: math.PowFOp,
  erf: math.ErfOp,
  fma: math.FmaOp,
  fmod: arith.RemFOp,
  sin: math.SinOp,
  cos: math.CosOp,
  tan: math.TanOp,
  asin: math.AsinOp,
  acos: math.AcosOp,
  atan: math.AtanOp,
  atan2: math.Atan2Op,
  sinh: math.SinhOp,
  cosh: math.CoshOp,
  tanh: math.TanhOp,
  asinh: math.AsinhOp,
  acosh: math.AcoshOp,
  atanh: math.AtanhOp,
  floor: math.FloorOp,
  ceil: math.CeilOp,
  trunc: math.TruncOp,
  round: math.RoundEvenOp,
  nearbyint: math.RoundEvenOp,
  round_ties_away_from_zero: math.RoundOp,
  copysign: math.CopySignOp,
};

const APPROXIMATE: Readonly<Record<string, AnyOp>> = {
  __exp: math.ExpOp,
  __log: math.LogOp,
  __log2: math.Log2Op,
  __log10: math.Log10Op,
  __sin: math.SinOp,
  __cos: math.CosOp,
  __tan: math.TanOp,
};

export const mathRules: CallRules = {
  ...Object.fromEntries(Object.entries(PLAIN).map(([name, op]) => [name, onResultType(float(op))])),
  ...Object.fromEntries(
    Object.entries(APPROXIMATE).map(([name, op]) => [name, onResultType(approximate(op))]),
  ),
  exp10: onResultType((c, x) => float(math.PowFOp)(c, constantOf(10, x.type), x)),
  __exp10: onResultType((c, x) => approximate(math.Exp2Op)(c, times(c, x, Math.log2(10)))),
  sigmoid: onResultType((c, x) =>
    reciprocal(c, binary(c, "add", constantOf(1, x.type), float(math.ExpOp)(c, times(c, x, -1)))),
  ),
  fast_rcp: onResultType((c, x) => approximate(arith.DivFOp)(c, constantOf(1, x.type), x)),
  hypot: onResultType((c, a, b) => {
    const [x, y] = [a, b].map((side) => cast(c, side, bitWidth(side.type) < 32 ? f32 : f64));
    return cast(
      c,
      floatOp(c, math.SqrtOp, [binary(c, "add", binary(c, "mul", x, x), binary(c, "mul", y, y))]),
      a.type,
    );
  }),
  ldexp: onResultType((c, x, power) => binary(c, "mul", x, floatOp(c, math.Exp2Op, [power], []))),
  fabs: onResultType(absolute),
  abs2: onResultType(absolute),
  add2: combining("add"),
  mul2: combining("mul"),
  sub2: onResultType((c, a, b) => binary(c, "sub", a, b)),
  fma2: onResultType(float(math.FmaOp)),
  max2: combining("max"),
  min2: combining("min"),
  max_nan: combining("max_nan"),
  min_nan: combining("min_nan"),
  max2_nan: combining("max_nan"),
  min2_nan: combining("min_nan"),
  pow_of_int: integerPower,
  isnan: onOwnType(classified(math.IsNaNOp)),
  isinf: onOwnType(classified(math.IsInfOp)),
  isfinite: onOwnType(classified(math.IsFiniteOp)),
  popcount: onOwnType(counted(math.CtPopOp)),
  clz: onOwnType(counted(math.CountLeadingZerosOp)),
  __ffs: onOwnType((c, x) => {
    const [zero, position] = [constantOf(0, x.type), counted(math.CountTrailingZerosOp)(c, x)];
    return select(c, compare(c, "eq", x, zero), zero, binary(c, "add", position, constantOf(1, x.type)));
  }),
  fmul: exact(arith.MulFOp),
  ieee_add: exact(arith.AddFOp),
  ieee_sub: exact(arith.SubFOp),
  ieee_mul: exact(arith.MulFOp),
  ieee_fdiv: exact(arith.DivFOp),
  ieee_fmaf: exact(math.FmaOp),
  ieee_fsqrt: exact(math.SqrtOp),
  ieee_frcp: ieee((c, [x]) => floatOp(c, arith.DivFOp, [constantOf(1, x.type), x], [])),
  ieee_frsqrt: ieee((c, [x]) => cast(c, floatOp(c, math.RsqrtOp, [cast(c, x, f64)], []), x.type)),
  bitwise_and: bitwise("and"),
  bitwise_or: bitwise("or"),
  bitwise_xor: bitwise("xor"),
  shift_left: bitwise("shl"),
  shift_right: bitwise("shr"),
  bitwise_not: onResultType((c, x) =>
    x.form
      ? bits(c, "xor", x, constantOf(isUnsigned(x.type) ? rangeOfType(x.type).max : -1, x.type))
      : not(c, x),
  ),
  infinity: (c, { result }) => cast(c, constantOf(Infinity, f32), scalarOf(result.type)),
  large_uint_imm: (c, { args, result }) =>
    constantOf(
      BigInt.asUintN(32, c.form(args[0]).offset) + (BigInt.asUintN(32, c.form(args[1]).offset) << 32n),
      result.type,
    ),
  reinterpret: (c, { args, result }) => reinterpretVector(c, args[0], result.type),
  if_then_else: (c, { args }) => conditional(c, cast(c, c.evaluate(args[0]), i1), args[1], args[2]),
};
