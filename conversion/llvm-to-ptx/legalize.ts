/** Rewrites the llvm and ptx ops that a chip has no instruction for in terms of those that it has. */

import { farOffset, isLegal } from "../../analysis/llvm-legality.ts";
import * as llvm from "../../dialects/llvm/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { InstructionInterface, requireSupport } from "../../dialects/ptx/instruction.ts";
import {
  bf16,
  bitWidth,
  FloatType,
  f32,
  f64,
  IntegerAttr,
  i1,
  i16,
  i32,
  i64,
  integerAttr,
  integerType,
  noMatch,
  type OpDefinition,
  type Operation,
  opError,
  type Type,
  updateTo,
  Value,
  type ViewOf,
} from "../../ir/index.ts";
import { applyConversion, type ConversionPattern, defineConversion } from "../../rewrites/index.ts";
import { targets } from "../../targets/index.ts";
import { defineKernelPass } from "../../transforms/kernel-pass.ts";
import { targetOption } from "../../transforms/target-option.ts";
import { lowering } from "../llvm-builder/conversion.ts";
import { floatToOddSingle, integerToOddSingle } from "../llvm-builder/rounding.ts";
import { Scalars } from "../llvm-builder/scalars.ts";
import { inlineAssemblyPatterns } from "./inline-assembly.ts";
import { warnIfLong } from "./long-kernels.ts";
import { convertMinifloats } from "./minifloats.ts";
import { floatRemainder } from "./remainder.ts";

function wholeType(type: Type): Type {
  return bitWidth(type) <= 32 ? i32 : i64;
}

/** The same op on wider operands. A comparison keeps its result type. */
function widened(s: Scalars, op: Operation, widen: (value: Value) => Value): Value {
  const operands = op.operands.map(widen);
  const compares = llvm.ICmpOp.is(op) || llvm.FCmpOp.is(op);
  return s.builder.insert(op.with({ operands, results: [new Value(compares ? i1 : operands[0].type)] }))
    .results[0];
}

function inWholeRegister(root: OpDefinition, signed: boolean): ConversionPattern {
  return lowering(root, (s, [{ type }], { op }) =>
    s.trunc(
      widened(s, op, (value) => s.resize(value, wholeType(type), signed)),
      type,
    ),
  );
}

const integerPatterns = [
  ...[llvm.SDivOp, llvm.SRemOp, llvm.AShrOp, llvm.SMinOp, llvm.SMaxOp].map((root) =>
    inWholeRegister(root, true),
  ),
  ...[llvm.UDivOp, llvm.URemOp, llvm.LShrOp, llvm.ShlOp, llvm.UMinOp, llvm.UMaxOp].map((root) =>
    inWholeRegister(root, false),
  ),
  ...[llvm.AddOp, llvm.SubOp, llvm.MulOp, llvm.CtPopOp].map((root) => inWholeRegister(root, false)),
  lowering(llvm.ICmpOp, (s, [{ type }], { op, predicate }) =>
    widened(s, op, (value) => s.resize(value, wholeType(type), predicate.startsWith("s"))),
  ),
  lowering(llvm.CtlzOp, (s, [{ type }], { op }) => {
    const count = widened(s, op, (value) => s.zext(value, wholeType(type)));
    return s.trunc(s.sub(count, bitWidth(count.type) - bitWidth(type)), type);
  }),
  lowering(llvm.TruncOp, (s, [x]) => s.icmp("ne", s.and(x, 1), 0)),
  lowering(llvm.SelectOp, (s, [condition, a, b]) => s.or(s.and(condition, a), s.and(s.not(condition), b))),
];

/** f32 has more than twice the digits of f16 and bf16, so rounding its result again is exact. */
function inSingle(s: Scalars, op: Operation): Value {
  return s.fptrunc(
    widened(s, op, (value) => s.fpext(value, f32)),
    op.results[0].type,
  );
}

function keepingNaN(root: typeof llvm.MinimumOp, skipping: typeof llvm.MinimumOp): ConversionPattern {
  return lowering(root, (s, [a, b], { op }) =>
    a.type === f64 ? s.select(s.fcmp("uno", a, b), Number.NaN, s.binary(skipping, a, b)) : inSingle(s, op),
  );
}

function toInteger(root: typeof llvm.FPToSIOp, signed: boolean): ConversionPattern {
  return lowering(root, (s, [x], { result: { type } }) => {
    const whole = s.cast(root, x.type === f64 ? x : s.fpext(x, f32), wholeType(type));
    if (whole.type === type) return whole;
    const limit = 1n << BigInt(bitWidth(type) - Number(signed));
    const below = s.binary(signed ? llvm.SMinOp : llvm.UMinOp, whole, limit - 1n);
    return s.trunc(signed ? s.binary(llvm.SMaxOp, below, -limit) : below, type);
  });
}

function toFloat(root: typeof llvm.SIToFPOp, signed: boolean): ConversionPattern {
  return lowering(root, (s, [x], { result: { type } }) => {
    if (type === bf16) return s.fptrunc(integerToOddSingle(s, x, signed), type);
    // An integer that f32 has to round overflows f16 anyway.
    return s.fptrunc(s.cast(root, s.resize(x, wholeType(x.type), signed), type === f64 ? f64 : f32), type);
  });
}

const floatPatterns = [
  // Before sm_90, bf16 has only a fused multiply-add. It rounds these the same, and ptxas does two at a time.
  lowering(llvm.FAddOp, (s, [a, b], { op }) => (a.type === bf16 ? s.fma(a, 1, b) : inSingle(s, op))),
  lowering(llvm.FSubOp, (s, [a, b], { op }) => (a.type === bf16 ? s.fma(b, -1, a) : inSingle(s, op))),
  lowering(llvm.FMulOp, (s, [a, b], { op }) => (a.type === bf16 ? s.fma(a, b, -0) : inSingle(s, op))),
  ...[llvm.FDivOp, llvm.MinNumOp, llvm.MaxNumOp, llvm.FCmpOp].map((root: OpDefinition) =>
    lowering(root, (s, _, { op }) => inSingle(s, op)),
  ),
  ...[llvm.SqrtOp, llvm.FloorOp, llvm.CeilOp, llvm.FTruncOp, llvm.RoundEvenOp].map((root) =>
    lowering(root, (s, _, { op }) => inSingle(s, op)),
  ),
  keepingNaN(llvm.MinimumOp, llvm.MinNumOp),
  keepingNaN(llvm.MaximumOp, llvm.MaxNumOp),
  lowering(llvm.FRemOp, (s, [x, y], { op }) =>
    bitWidth(x.type) < 32 ? inSingle(s, op) : floatRemainder(s, x, y),
  ),
  lowering(llvm.FNegOp, (s, [x]) => s.bitcast(s.xor(s.bits(x), 0x8000), x.type)),
  lowering(llvm.FAbsOp, (s, [x]) => s.bitcast(s.and(s.bits(x), 0x7fff), x.type)),
  lowering(llvm.CopySignOp, (s, [x, sign]) =>
    s.bitcast(s.or(s.and(s.bits(x), 0x7fff), s.and(s.bits(sign), 0x8000)), x.type),
  ),
  lowering(llvm.FPTruncOp, (s, [x]) => s.fptrunc(floatToOddSingle(s, x), bf16)),
  lowering(llvm.FPExtOp, (s, [x]) => s.fpext(s.fpext(x, f32), f64)),
  toInteger(llvm.FPToSIOp, true),
  toInteger(llvm.FPToUIOp, false),
  toFloat(llvm.SIToFPOp, true),
  toFloat(llvm.UIToFPOp, false),
];

function packBytes(s: Scalars, bytes: readonly Value[]): Value {
  if (bytes.length === 8) return s.pack([packBytes(s, bytes.slice(0, 4)), packBytes(s, bytes.slice(4))]);
  const join = (a: Value, b: Value, selector: number): Value =>
    s.builder.create(ptx.PrmtOp, { a, b, selector: s.constant(i32, selector) }).result;
  const pair = (first: number): Value => join(s.zext(bytes[first], i32), s.zext(bytes[first + 1], i32), 0x40);
  return bytes.length === 2 ? s.trunc(pair(0), i16) : join(pair(0), pair(2), 0x5410);
}

function packNibbles(s: Scalars, nibbles: readonly Value[]): Value {
  const type = integerType(4 * nibbles.length);
  const placed = nibbles.map((nibble, i) => s.shl(s.zext(nibble, wholeType(type)), 4 * i));
  return s.trunc(
    placed.reduce((word, part) => s.or(word, part)),
    type,
  );
}

type Atomic = Omit<ViewOf<typeof ptx.AtomOp>, "value" | "compare" | "old">;

/** A compare-and-swap loop whose first guess is zero. Under a false guard it finds that zero, and ends. */
function addBySwapping(
  s: Scalars,
  { address, offset, space, order, scope, guard }: Atomic,
  value: Value,
): Value {
  const type = integerType(bitWidth(value.type));
  const halves = (bits: Value): readonly Value[] =>
    type === i16 ? [s.bitcast(bits, bf16)] : s.unpack(bits, bf16);
  const addends = halves(s.bits(value));
  const attempt = (compare: Value): Value[] => {
    const sum = s.bits(s.pack(halves(compare).map((half, i) => s.fadd(half, addends[i]))));
    const fields = { address, offset, space, order, scope, guard, compare, value: sum };
    return [
      s.builder.create(ptx.AtomOp, { ...fields, kind: "cas", type: type === i16 ? "b16" : "b32" }).old,
      compare,
    ];
  };
  const [old] = s.loop(
    attempt(s.constant(type, 0)),
    ([found, guess]) => s.icmp("ne", found, guess),
    ([found]) => attempt(found),
  );
  return FloatType.is(value.type) ? s.bitcast(old, value.type) : old;
}

/** An instruction's address is its first operand, and the source of a copy its second. */
const addFarOffset = defineConversion({
  name: "add-far-offset",
  benefit: 2,
  rewrite({ op }, rewriter) {
    const name = farOffset(op);
    const offset = name && op.attributes[name];
    if (!name || !IntegerAttr.is(offset)) return noMatch("its offsets fit");
    const position = name === "offset" ? 0 : 1;
    const operands = op.operands.with(
      position,
      new Scalars(rewriter).add(op.operands[position], offset.value),
    );
    return updateTo(op.with({ operands }).withAttribute(name, integerAttr(0)));
  },
});

const instructionPatterns = [
  addFarOffset,
  convertMinifloats,
  lowering(ptx.PackOp, (s, parts) =>
    bitWidth(parts[0].type) === 8 ? packBytes(s, parts) : packNibbles(s, parts),
  ),
  lowering(ptx.UnpackOp, (s, [word], { parts }) =>
    parts.map(({ type }, i) => s.trunc(i === 0 ? word : s.lshr(word, bitWidth(type) * i), type)),
  ),
  lowering(ptx.AtomOp, (s, _, atom) => addBySwapping(s, atom, atom.value)),
  lowering(ptx.RedOp, (s, _, red) => {
    for (const [i, value] of red.values.entries()) {
      const offset = red.offset + (i * bitWidth(value.type)) / 8;
      if (red.type.startsWith("bf16")) addBySwapping(s, { ...red, offset }, value);
      else s.builder.create(ptx.RedOp, { ...red, offset, values: [value] });
    }
    return [];
  }),
];

export const legalizeForPtxPass = defineKernelPass({
  name: "llvm-legalize-for-ptx",
  summary: "Expands what the chip has no instruction for, and refuses what cannot be expanded.",
  options: { target: targetOption },
  run(kernel, { target }) {
    const legal = applyConversion(kernel, {
      patterns: [...integerPatterns, ...floatPatterns, ...instructionPatterns, ...inlineAssemblyPatterns],
      legal(op) {
        if (llvm.InlineAsmOp.is(op) || llvm.ExtractValueOp.is(op)) return false;
        const wide = op.definition.dialect === "llvm" && op.results.find(({ type }) => bitWidth(type) > 64);
        if (wide) throw opError(op, `computes ${wide.type}, but integers in a kernel have at most 64 bits`);
        if (!isLegal(op, targets[target])) return false;
        requireSupport(op, targets[target], InstructionInterface.of(op)?.requires);
        return true;
      },
    });
    warnIfLong(legal);
    return legal;
  },
});
