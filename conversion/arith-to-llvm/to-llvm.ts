/** Scalar arith to llvm. On the way, index becomes i64 and minifloats become integers throughout the kernel. */

import type { FastMathFlag } from "../../dialects/arith/index.ts";
import * as arith from "../../dialects/arith/index.ts";
import * as cf from "../../dialects/cf/index.ts";
import * as func from "../../dialects/func/index.ts";
import * as llvm from "../../dialects/llvm/index.ts";
import { PackOp, PrintfOp, TrapOp } from "../../dialects/ptx/index.ts";
import {
  bitWidth,
  buildModule,
  FloatAttr,
  f32,
  f64,
  functionType,
  i1,
  integerAttr,
  ModuleOp,
  noMatch,
  type OpDefinition,
  type Operation,
  opError,
  Region,
  replaceWith,
  splatValueOf,
  type Type,
  typesOf,
  updateTo,
  Value,
} from "../../ir/index.ts";
import {
  applyConversion,
  type ConversionPattern,
  defineConversion,
  inDialects,
} from "../../rewrites/index.ts";
import { defineKernelPass } from "../../transforms/kernel-pass.ts";
import { structuralPatterns } from "../../transforms/scalar/retyping.ts";
import { isMinifloat, llvmType, lowering, renaming } from "../llvm-builder/conversion.ts";
import { decoded, encoded, truncatePairs } from "../llvm-builder/narrow-floats.ts";
import { integerToOddSingle } from "../llvm-builder/rounding.ts";
import type { Scalars } from "../llvm-builder/scalars.ts";
import { divisionPatterns } from "./division.ts";
import { extendedPatterns } from "./extended.ts";

const converted = (type: Type): Type => llvmType(type) ?? type;

const integerBinaries: readonly [arith.IntegerBinaryOp, typeof llvm.AddOp][] = [
  [arith.AddIOp, llvm.AddOp],
  [arith.SubIOp, llvm.SubOp],
  [arith.MulIOp, llvm.MulOp],
  [arith.AndIOp, llvm.AndOp],
  [arith.OrIOp, llvm.OrOp],
  [arith.XOrIOp, llvm.XOrOp],
  [arith.ShLIOp, llvm.ShlOp],
  [arith.ShRUIOp, llvm.LShrOp],
  [arith.ShRSIOp, llvm.AShrOp],
  [arith.MinSIOp, llvm.SMinOp],
  [arith.MaxSIOp, llvm.SMaxOp],
  [arith.MinUIOp, llvm.UMinOp],
  [arith.MaxUIOp, llvm.UMaxOp],
];

function resize(root: arith.CastOp, signed: boolean): ConversionPattern {
  return lowering(root, (s, [x], { result }) => s.resize(x, converted(result.type), signed));
}

const integerPatterns = [
  ...integerBinaries.map(([root, to]) => lowering(root, (s, [a, b]) => s.binary(to, a, b))),
  ...divisionPatterns,
  ...[arith.ExtSIOp, arith.IndexCastOp, arith.TruncIOp].map((root) => resize(root, true)),
  ...[arith.ExtUIOp, arith.IndexCastUIOp].map((root) => resize(root, false)),
  lowering(arith.CmpIOp, (s, [a, b], { predicate }) => s.icmp(predicate, a, b)),
];

type FloatLowering = (s: Scalars, lhs: Value, rhs: Value, flags: readonly FastMathFlag[]) => Value;

/** Minifloats are computed in f32. */
function floatBinary(root: arith.FloatBinaryOp, lower: FloatLowering): ConversionPattern {
  return lowering(root, (s, [a, b], { op, lhs, fastmath }, rewriter) => {
    if (!isMinifloat(lhs.type)) return lower(s, a, b, fastmath);
    const [x, y] = op.operands.map((value) => s.fpext(decoded(s, value, op, rewriter), f32));
    return encoded(s, lower(s, x, y, fastmath), lhs.type, op);
  });
}

function instruction(definition: typeof llvm.FAddOp): FloatLowering {
  return (s, lhs, rhs, fastmathFlags) => s.builder.create(definition, { lhs, rhs, fastmathFlags }).result;
}

/** With a reciprocal, all quotients by one divisor share the expensive part. */
const divide: FloatLowering = (s, lhs, rhs, flags) => {
  if (flags.includes("afn") && lhs.type !== f64) {
    return s.fptrunc(s.fmul(s.fpext(lhs, f32), s.approx("rcp", s.fpext(rhs, f32))), lhs.type);
  }
  return flags.includes("arcp") ? s.fmul(lhs, s.fdiv(1, rhs)) : s.fdiv(lhs, rhs);
};

function toFloat(root: arith.CastOp, to: typeof llvm.SIToFPOp): ConversionPattern {
  return lowering(root, (s, [x], { op, result: { type } }) =>
    isMinifloat(type)
      ? encoded(s, integerToOddSingle(s, x, to === llvm.SIToFPOp), type, op)
      : s.cast(to, x, type),
  );
}

function toInteger(root: arith.CastOp, to: typeof llvm.FPToSIOp): ConversionPattern {
  return lowering(root, (s, _, { op, source, result: { type } }, rewriter) => {
    const x = decoded(s, source, op, rewriter);
    const integer = s.cast(to, x, type);
    // The 64-bit instructions turn NaN into the lowest integer, and the others into zero.
    return x.type === f64 || bitWidth(type) > 32 ? s.select(s.fcmp("uno", x, x), 0, integer) : integer;
  });
}

const floatPatterns = [
  floatBinary(arith.AddFOp, instruction(llvm.FAddOp)),
  floatBinary(arith.SubFOp, instruction(llvm.FSubOp)),
  floatBinary(arith.MulFOp, instruction(llvm.FMulOp)),
  floatBinary(arith.RemFOp, instruction(llvm.FRemOp)),
  floatBinary(arith.MinNumFOp, instruction(llvm.MinNumOp)),
  floatBinary(arith.MaxNumFOp, instruction(llvm.MaxNumOp)),
  floatBinary(arith.MinimumFOp, instruction(llvm.MinimumOp)),
  floatBinary(arith.MaximumFOp, instruction(llvm.MaximumOp)),
  floatBinary(arith.DivFOp, divide),
  lowering(arith.NegFOp, (s, [x], { op, operand }, rewriter) =>
    encoded(s, s.fneg(isMinifloat(operand.type) ? decoded(s, operand, op, rewriter) : x), operand.type, op),
  ),
  lowering(arith.CmpFOp, (s, _, { op, predicate, lhs, rhs }, rewriter) =>
    predicate === "false" || predicate === "true"
      ? s.constant(i1, Number(predicate === "true"))
      : s.fcmp(predicate, decoded(s, lhs, op, rewriter), decoded(s, rhs, op, rewriter)),
  ),
  toFloat(arith.SIToFPOp, llvm.SIToFPOp),
  toFloat(arith.UIToFPOp, llvm.UIToFPOp),
  toInteger(arith.FPToSIOp, llvm.FPToSIOp),
  toInteger(arith.FPToUIOp, llvm.FPToUIOp),
];

const anyTypePatterns = [
  lowering(arith.ConstantOp, (s, _, { op, value, result }) => {
    const scalar = splatValueOf(value);
    if (!scalar) throw opError(op, `cannot be a scalar in a kernel: ${value}`);
    const type = converted(result.type);
    const bits = FloatAttr.is(scalar) ? scalar.bits : scalar.value;
    return s.builder.create(llvm.ConstantOp, {
      value: type === result.type ? scalar : integerAttr(bits, type),
      result: type,
    }).result;
  }),
  lowering(arith.SelectOp, (s, [condition, a, b]) => s.select(condition, a, b)),
  lowering(arith.BitcastOp, (s, [x], { result }) => s.bitcast(x, converted(result.type))),
];

const assertion = lowering(cf.AssertOp, (s, [holds], { msg }) => {
  const guard = s.not(holds);
  s.builder.create(PrintfOp, { text: `${msg.replaceAll("%", "%%")}\n`, guard });
  s.builder.create(TrapOp, { guard });
  return [];
});

const needsRetyping = (values: readonly Value[]): boolean => values.some(({ type }) => llvmType(type));

/** Instructions and branches treat their operands as bits, so only the types change. */
const retypeOperands = defineConversion({
  name: "retype-operands",
  benefit: 0,
  rewrite({ op }, rewriter) {
    const carriesBits = op.definition.dialect === "ptx" || op.successors.length > 0;
    if (!carriesBits || !(needsRetyping(op.operands) || needsRetyping(op.results)))
      return noMatch("it has no LLVM form");
    const operands = op.operands.map((value) => rewriter.convertedOne(value));
    const results = op.results.map(({ type, name }) => new Value(converted(type), name));
    return replaceWith(rewriter.insert(op.with({ operands, results })).results);
  },
});

const retypeFunction = defineConversion({
  name: "retype-function",
  root: func.FuncOp,
  rewrite({ op, body, function_type }, rewriter) {
    const blocks = body.blocks.map((block) => rewriter.convertSignature(block));
    if (blocks.every((block, i) => block === body.blocks[i])) return noMatch("its types are LLVM's");
    const type = functionType(typesOf(blocks[0].arguments), function_type.results);
    return updateTo(func.FuncOp.update(op, { function_type: type, body: new Region(blocks) }));
  },
});

const twins: readonly (readonly [OpDefinition, OpDefinition])[] = [
  ...integerBinaries,
  [arith.AddFOp, llvm.FAddOp],
  [arith.SubFOp, llvm.FSubOp],
  [arith.MulFOp, llvm.FMulOp],
  [arith.MaxNumFOp, llvm.MaxNumOp],
  [arith.TruncFOp, llvm.FPTruncOp],
  [arith.ExtFOp, llvm.FPExtOp],
];

const patterns = [
  ...twins.map(([root, twin]) => renaming(root, twin)),
  ...integerPatterns,
  ...floatPatterns,
  ...extendedPatterns,
  ...anyTypePatterns,
  ...structuralPatterns,
  truncatePairs,
  assertion,
  retypeOperands,
  retypeFunction,
];

function isSettled(op: Operation): boolean {
  const { dialect } = op.definition;
  return (
    dialect === "llvm" ||
    (dialect === "ptx" && !PackOp.is(op) && !needsRetyping(op.operands) && !needsRetyping(op.results))
  );
}

export const arithToLlvmPass = defineKernelPass({
  name: "convert-arith-to-llvm",
  summary:
    "Lowers scalar arith in kernels to llvm and ptx, with index as i64 and floats of 8 bits or fewer as integers.",
  run(kernel) {
    const module = applyConversion(buildModule([kernel]), {
      patterns,
      convertType: llvmType,
      legal: isSettled,
      illegal: inDialects("arith"),
    });
    return ModuleOp.view(module).body.operations[0];
  },
});
