/** The PTX for each scalar op of the llvm dialect. Every sequence writes its result after its last read. */

import * as llvm from "../../dialects/llvm/index.ts";
import { registerKind } from "../../dialects/ptx/assembly.ts";
import {
  bitWidth,
  FloatType,
  f32,
  i1,
  type OpDefinition,
  type Operation,
  type Value,
} from "../../ir/index.ts";
import type { Registers } from "./registers.ts";

type Spelling = (op: Operation, registers: Registers) => string | readonly string[];

/** The width of the register, which may be more than that of the value. */
function size(value: Value): number {
  return Number(registerKind(value.type).slice(1));
}

function typeName(value: Value, sign: string): string {
  return FloatType.is(value.type) ? value.type.name : `${sign}${size(value)}`;
}

/** Arithmetic on 16-bit floats and on predicates takes no literals. */
function source(value: Value, registers: Registers): string {
  const literal = value.type !== i1 && !(FloatType.is(value.type) && value.type.width === 16);
  return literal ? registers.operand(value) : registers.of(value);
}

function statement(opcode: string, result: Value, operands: readonly Value[], registers: Registers): string {
  let text = `${opcode} ${registers.of(result)}`;
  for (const operand of operands) text += `, ${source(operand, registers)}`;
  return `${text};`;
}

/** `name.type result, operands`; `sign` is the letter of an integer type. */
function plain(name: string, sign: string = ""): Spelling {
  return ({ results: [result], operands }, registers) =>
    statement(`${name}.${result.type === i1 ? "pred" : typeName(result, sign)}`, result, operands, registers);
}

/** ptxas may fuse a product and a sum unless one of them names its rounding. */
function fusible(name: string): Spelling {
  const [exact, free] = [plain(`${name}.rn`), plain(name)];
  return (op, registers) => (llvm.allows(op, "contract") ? free : exact)(op, registers);
}

function shift(name: string, sign: string): Spelling {
  return ({ results: [result], operands: [value, amount] }, registers) => {
    const text = (count: string): string =>
      `${name}.${typeName(result, sign)} ${registers.of(result)}, ${registers.operand(value)}, ${count};`;
    if (size(amount) === 32 || registers.constants.has(amount)) return text(registers.operand(amount));
    const count = registers.fresh("b32");
    return [`cvt.u32.u${size(amount)} ${count}, ${registers.of(amount)};`, text(count)];
  };
}

function countBits(name: string): Spelling {
  return ({ results: [result], operands: [value] }, registers) => {
    if (size(value) === 32) return `${name}.b32 ${registers.of(result)}, ${registers.of(value)};`;
    const count = registers.fresh("b32");
    return [
      `${name}.b64 ${count}, ${registers.of(value)};`,
      `cvt.u64.u32 ${registers.of(result)}, ${count};`,
    ];
  };
}

function convert(rounding: string, sign: string = ""): Spelling {
  return ({ results: [result], operands: [value] }, registers) =>
    `cvt${rounding}.${typeName(result, sign)}.${typeName(value, sign)} ${registers.of(result)}, ${registers.of(value)};`;
}

function resize(op: Operation, registers: Registers): string | readonly string[] {
  const [[to], [from]] = [op.results, op.operands];
  return size(to) === size(from) ? registers.parallelMoves([to], [from]) : convert("", "u")(op, registers);
}

function extend(sign: "s" | "u"): Spelling {
  return (op, registers) => {
    const [[result], [value]] = [op.results, op.operands];
    const [to, bits, width] = [registers.of(result), size(result), bitWidth(value.type)];
    if (width === 1) return `selp.b${bits} ${to}, ${sign === "s" ? -1 : 1}, 0, ${registers.of(value)};`;
    if ([8, 16, 32].includes(width))
      return `cvt.${sign}${bits}.${sign}${width} ${to}, ${registers.of(value)};`;
    const spare = bits - width;
    const moved = resize(op, registers);
    return [
      moved,
      `shl.b${bits} ${to}, ${to}, ${spare};`,
      `shr.${sign}${bits} ${to}, ${to}, ${spare};`,
    ].flat();
  };
}

const compareIntegers: Spelling = (op, registers) => {
  const { predicate, lhs, result } = llvm.ICmpOp.view(op);
  const type = typeName(lhs, predicate.startsWith("u") ? "u" : "s");
  return statement(`setp.${predicate.slice(-2)}.${type}`, result, op.operands, registers);
};

const compareFloats: Spelling = (op, registers) => {
  const { predicate, lhs, result } = llvm.FCmpOp.view(op);
  if (predicate.startsWith("_")) return registers.move(result, predicate === "_true" ? "1" : "0");
  const relation = predicate.slice(1) + (predicate.startsWith("u") ? "u" : "");
  const name = predicate === "ord" ? "num" : predicate === "uno" ? "nan" : relation;
  return statement(`setp.${name}.${typeName(lhs, "")}`, result, op.operands, registers);
};

const select: Spelling = ({ results: [result], operands: [condition, chosen, other] }, registers) => {
  const type = result.type === f32 ? "f32" : typeName(result, "b").replace(/^b?f16$/, "b16");
  return `selp.${type} ${registers.of(result)}, ${registers.operand(chosen)}, ${registers.operand(other)}, ${registers.of(condition)};`;
};

export const scalarSpellings: ReadonlyMap<OpDefinition, Spelling> = new Map<OpDefinition, Spelling>([
  [llvm.PoisonOp, ({ results: [result] }, registers) => registers.move(result, "0")],
  [llvm.AddOp, plain("add", "s")],
  [llvm.SubOp, plain("sub", "s")],
  [llvm.MulOp, plain("mul.lo", "s")],
  [llvm.SDivOp, plain("div", "s")],
  [llvm.UDivOp, plain("div", "u")],
  [llvm.SRemOp, plain("rem", "s")],
  [llvm.URemOp, plain("rem", "u")],
  [llvm.AndOp, plain("and", "b")],
  [llvm.OrOp, plain("or", "b")],
  [llvm.XOrOp, plain("xor", "b")],
  [llvm.ShlOp, shift("shl", "b")],
  [llvm.LShrOp, shift("shr", "u")],
  [llvm.AShrOp, shift("shr", "s")],
  [llvm.SMinOp, plain("min", "s")],
  [llvm.SMaxOp, plain("max", "s")],
  [llvm.UMinOp, plain("min", "u")],
  [llvm.UMaxOp, plain("max", "u")],
  [llvm.CtlzOp, countBits("clz")],
  [llvm.CtPopOp, countBits("popc")],
  [llvm.FAddOp, fusible("add")],
  [llvm.FSubOp, fusible("sub")],
  [llvm.FMulOp, fusible("mul")],
  [llvm.FDivOp, plain("div.rn")],
  [llvm.FmaOp, plain("fma.rn")],
  [llvm.SqrtOp, plain("sqrt.rn")],
  [llvm.FNegOp, plain("neg")],
  [llvm.FAbsOp, plain("abs")],
  [llvm.MinNumOp, plain("min")],
  [llvm.MaxNumOp, plain("max")],
  [llvm.MinimumOp, plain("min.NaN")],
  [llvm.MaximumOp, plain("max.NaN")],
  [llvm.FloorOp, convert(".rmi")],
  [llvm.CeilOp, convert(".rpi")],
  [llvm.FTruncOp, convert(".rzi")],
  [llvm.RoundEvenOp, convert(".rni")],
  [llvm.FPTruncOp, convert(".rn")],
  [llvm.FPExtOp, convert("")],
  [llvm.FPToSIOp, convert(".rzi", "s")],
  [llvm.FPToUIOp, convert(".rzi", "u")],
  [llvm.SIToFPOp, convert(".rn", "s")],
  [llvm.UIToFPOp, convert(".rn", "u")],
  [llvm.TruncOp, resize],
  [llvm.BitcastOp, resize],
  [llvm.ZExtOp, extend("u")],
  [llvm.SExtOp, extend("s")],
  [llvm.ICmpOp, compareIntegers],
  [llvm.FCmpOp, compareFloats],
  [llvm.SelectOp, select],
  [
    llvm.CopySignOp,
    ({ results: [result], operands: [magnitude, sign] }, registers) =>
      statement(`copysign.${typeName(result, "")}`, result, [sign, magnitude], registers),
  ],
]);
