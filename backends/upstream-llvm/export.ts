/** A module's kernels in nothing but upstream's llvm dialect, for `mlir-translate` and `llc`. */

import { requireLowered } from "../../analysis/llvm-legality.ts";
import { Scalars } from "../../conversion/llvm-builder/scalars.ts";
import * as llvm from "../../dialects/llvm/index.ts";
import { registerKind } from "../../dialects/ptx/assembly.ts";
import { type Kernel, kernelsOf } from "../../dialects/ptx/index.ts";
import { type Instruction, InstructionInterface } from "../../dialects/ptx/instruction.ts";
import {
  type Attributes,
  arrayAttr,
  Block,
  Builder,
  buildModule,
  denseArrayAttr,
  i8,
  i16,
  i32,
  integerAttr,
  type Operation,
  Region,
  replaceOps,
  stringAttr,
  type Type,
  typeAttr,
  typesOf,
  UseIndex,
  unitAttr,
  Value,
} from "../../ir/index.ts";
import type { Target } from "../../targets/index.ts";
import { inlineAssembly } from "../inline-assembly.ts";
import { tensorMapBytes } from "../plan/format.ts";
import { moduleDeclarations } from "../ptx/emit.ts";

const constraintLetters = { pred: "b", b16: "h", b32: "r", b64: "l" } as const;

function registerType(type: Type): Type {
  return type === i8 ? i16 : type;
}

function asAssembly(
  op: Operation,
  instruction: Instruction,
  target: Target,
  uses: UseIndex,
  builder: Builder,
): Value[] {
  const s = new Scalars(builder);
  const { text, inputs, initial, pure } = inlineAssembly(op, instruction, target, (value) =>
    uses.constant(value),
  );
  const members = typesOf(op.results).map(registerType);
  const tied = initial === "zero" ? members.map((type) => s.constant(type, 0)) : (initial ?? []);
  const constraints = [
    ...members.map((type) => `=${constraintLetters[registerKind(type)]}`),
    ...inputs.map(({ type }) => constraintLetters[registerKind(type)]),
    ...tied.keys(),
    ...(pure ? [] : ["~{memory}"]),
  ];
  const { result } = builder.create(llvm.InlineAsmOp, {
    inputs: [...inputs.map((value) => s.zext(value, registerType(value.type))), ...tied],
    asm_string: text,
    constraints: constraints.join(),
    has_side_effects: !pure,
    result: members.length > 1 ? llvm.StructType.get({ members }) : members.at(0),
  });
  if (!result) return [];
  const member = (i: number): Value =>
    members.length === 1
      ? result
      : builder.create(llvm.ExtractValueOp, { container: result, position: [i] }).result;
  return op.results.map(({ type }, i) => s.trunc(member(i), type));
}

function launchBounds({ threads, cluster = 1, minBlocks, maxRegisters }: Kernel): Attributes {
  return {
    "nvvm.kernel": unitAttr,
    "nvvm.reqntid": denseArrayAttr([threads], i32),
    "nvvm.minctasm": integerAttr(minBlocks ?? 1, i32),
    ...(cluster > 1 && { "nvvm.cluster_dim": denseArrayAttr([cluster, 1, 1], i32) }),
    ...(maxRegisters && { "nvvm.maxnreg": integerAttr(maxRegisters, i32) }),
  };
}

function exportKernel(kernel: Kernel, target: Target): Operation {
  requireLowered(kernel.op, target, ["llvm", "ptx"]);
  const uses = UseIndex.of(kernel.op);
  const lowered = replaceOps(kernel.op, (op, builder) => {
    const instruction = InstructionInterface.of(op);
    return instruction && asAssembly(op, instruction, target, uses, builder);
  });
  const [entry, ...others] = lowered.regions[0].blocks;
  const prologue = new Builder(kernel.op.location);
  const args = kernel.parameters.map(({ value, tensorMap }) => {
    if (!tensorMap) return value;
    const operand = new Value(llvm.pointer, value.name);
    prologue.insert(
      llvm.PtrToIntOp.build({ operand, result: value }, kernel.op.location, { makeResult: () => value }),
    );
    return operand;
  });
  const byValue = {
    "llvm.byval": typeAttr(llvm.ArrayType.get({ count: tensorMapBytes, element: i8 })),
    "llvm.align": integerAttr(tensorMapBytes),
    "nvvm.grid_constant": unitAttr,
  };
  const fields = {
    sym_name: kernel.name,
    function_type: llvm.FunctionType.get({ inputs: typesOf(args) }),
    arg_attrs: kernel.parameters.map(({ tensorMap }): Attributes => (tensorMap ? byValue : {})),
    body: new Region([new Block(args, [...prologue.take(), ...entry.operations], entry.label), ...others]),
  };
  return llvm.FuncOp.build(fields, kernel.op.location, { attributes: launchBounds(kernel) });
}

export function exportToUpstream(module: Operation, target: Target): Operation {
  return buildModule(
    kernelsOf(module).map((kernel) => exportKernel(kernel, target)),
    module.location,
  )
    .withAttribute("llvm.target_triple", stringAttr("nvptx64-nvidia-cuda"))
    .withAttribute("llvm.module_asm", arrayAttr(moduleDeclarations(module).map(stringAttr)));
}
