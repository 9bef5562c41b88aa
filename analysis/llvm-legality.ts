/** Which llvm and ptx ops one instruction, or a fixed few, can carry out on a chip. */

import * as llvm from "../dialects/llvm/index.ts";
import * as ptx from "../dialects/ptx/index.ts";
import { InstructionInterface, meets } from "../dialects/ptx/instruction.ts";
import {
  bf16,
  bitWidth,
  f16,
  f32,
  f64,
  IntegerAttr,
  i1,
  i32,
  type OpDefinition,
  type Operation,
  opError,
  ScalarType,
  walk,
} from "../ir/index.ts";
import type { Target } from "../targets/index.ts";

type Test = (op: Operation, target: Target) => boolean;

const from = (op: Operation): number => bitWidth(op.operands[0].type);
const to = (op: Operation): number => bitWidth(op.results[0].type);
const isWhole = (width: number): boolean => width === 32 || width === 64;
const fillsRegister: Test = (op) => from(op) === 16 || isWhole(from(op));
const wholeOperand: Test = (op) => isWhole(from(op));
const wholeBoth: Test = (op) => isWhole(from(op)) && isWhole(to(op));
const noPredicate: Test = (op) => op.results[0].type !== i1;
const hasBf16 = (target: Target): boolean => target.computeCapability >= 90;

function each(test: Test, ...definitions: readonly OpDefinition[]): [OpDefinition, Test][] {
  return definitions.map((definition) => [definition, test]);
}

const tests = new Map<OpDefinition, Test>([
  ...each(noPredicate, llvm.AddOp, llvm.SubOp, llvm.MulOp, llvm.SelectOp, llvm.TruncOp),
  ...each(
    fillsRegister,
    llvm.SDivOp,
    llvm.UDivOp,
    llvm.SRemOp,
    llvm.URemOp,
    llvm.ShlOp,
    llvm.LShrOp,
    llvm.AShrOp,
  ),
  ...each(fillsRegister, llvm.SMinOp, llvm.SMaxOp, llvm.UMinOp, llvm.UMaxOp, llvm.ICmpOp),
  ...each(wholeOperand, llvm.CtlzOp, llvm.CtPopOp, llvm.FDivOp, llvm.SqrtOp, llvm.FCmpOp),
  ...each(wholeOperand, llvm.FNegOp, llvm.FAbsOp, llvm.CopySignOp, llvm.MinNumOp, llvm.MaxNumOp),
  ...each(wholeOperand, llvm.FloorOp, llvm.CeilOp, llvm.FTruncOp, llvm.RoundEvenOp),
  ...each(wholeBoth, llvm.FPToSIOp, llvm.FPToUIOp, llvm.SIToFPOp, llvm.UIToFPOp),
  ...each((op) => from(op) === 32, llvm.MinimumOp, llvm.MaximumOp),
  ...each(
    (op, target) => op.results[0].type !== bf16 || hasBf16(target),
    llvm.FAddOp,
    llvm.FSubOp,
    llvm.FMulOp,
  ),
  [llvm.FRemOp, () => false],
  [llvm.FPTruncOp, (op) => op.operands[0].type !== f64 || op.results[0].type !== bf16],
  [llvm.FPExtOp, (op) => op.results[0].type !== f64 || op.operands[0].type === f16 || from(op) === 32],
  [ptx.CvtOp, (op, target) => meets(target, InstructionInterface.of(op)?.requires)],
  [ptx.PackOp, (op) => from(op) > 8],
  [ptx.UnpackOp, (op) => to(op) > 8],
  [ptx.AtomOp, (op, target) => hasBf16(target) || !ptx.AtomOp.view(op).type.startsWith("bf16")],
  [
    ptx.RedOp,
    (op, target) => {
      const { type, values } = ptx.RedOp.view(op);
      return hasBf16(target) || (values.length === 1 && !type.startsWith("bf16"));
    },
  ],
]);

/** The attribute of an offset that an instruction's 32 bits cannot hold, if the op has one. */
export function farOffset({ definition, attributes }: Operation): "offset" | "sourceOffset" | undefined {
  if (definition.dialect !== "ptx") return undefined;
  return (["offset", "sourceOffset"] as const).find((name) => {
    const offset = attributes[name];
    return IntegerAttr.is(offset) && BigInt.asIntN(32, offset.value) !== offset.value;
  });
}

export function isLegal(op: Operation, target: Target): boolean {
  return !farOffset(op) && (tests.get(op.definition)?.(op, target) ?? true);
}

/** Throws a located error unless only the given dialects are left in a kernel, all in legal form. */
export function requireLowered(kernel: Operation, target: Target, dialects: readonly string[]): void {
  const checkTypes = (op: Operation, values: Operation["results"]): void => {
    for (let i = 0; i < values.length; i++) {
      const { type } = values[i];
      if (type === f32 || type === i32) continue;
      if (!ScalarType.is(type) || bitWidth(type) > 64)
        throw opError(op, `has a value of type ${type}, which no register holds`);
    }
  };
  walk(kernel, (op) => {
    if (!dialects.includes(op.definition.dialect)) {
      throw opError(
        op,
        `is left in a kernel, where only these dialects can be emitted: ${dialects.join(", ")}`,
      );
    }
    checkTypes(op, op.results);
    for (const { blocks } of op.regions) for (const block of blocks) checkTypes(op, block.arguments);
    if (!isLegal(op, target))
      throw opError(op, `has no form on ${target.name}; run llvm-legalize-for-ptx first`);
  });
}
