/** A kernel's control flow to llvm blocks. */
import * as cf from "../../dialects/cf/index.ts";
import * as func from "../../dialects/func/index.ts";
import * as llvm from "../../dialects/llvm/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import {
  BlockLabel,
  bitWidth,
  discardableAttributes,
  findOp,
  i1,
  i32,
  i64,
  type OpDefinition,
  opError,
  typesOf,
  type Value,
} from "../../ir/index.ts";
import { defineKernelPass } from "../../transforms/kernel-pass.ts";
import { Scalars } from "../llvm-builder/scalars.ts";
import {
  BlockWriter,
  type Lowering,
  lowerFor,
  lowerIf,
  lowerWhile,
  rule,
  type TwoWays,
} from "../scf-to-cf/block-writer.ts";

const [, lowerCountedLoop] = lowerFor;

const lowerings: ReadonlyMap<OpDefinition, Lowering> = new Map([
  rule(scf.ForOp, ({ op, step }, writer) => {
    if (!llvm.Scalar.is(step.type))
      throw opError(op, `counts in ${step.type}; run convert-arith-to-llvm first`);
    lowerCountedLoop(op, writer);
  }),
  lowerWhile,
  lowerIf,
  rule(cf.BranchOp, (branch, writer) => writer.create(llvm.BrOp, branch)),
  rule(cf.CondBranchOp, (branch, writer) => writer.create(llvm.CondBrOp, branch)),
  rule(cf.SwitchOp, (view, writer) => {
    const s = new Scalars(writer);
    const flag = s.resize(view.flag, bitWidth(view.flag.type) > 32 ? i64 : i32, view.flag.type !== i1);
    for (const { value, dest, operands } of cf.casesOf(view)) {
      const [condition, falseDest] = [s.icmp("eq", flag, value), new BlockLabel()];
      writer.create(llvm.CondBrOp, { condition, trueDest: dest, trueDestOperands: operands, falseDest });
      writer.start(falseDest);
    }
    writer.jump(view.defaultDest, view.defaultOperands);
  }),
  rule(func.ReturnOp, ({ op, values }, writer) => {
    if (values.length > 0) throw opError(op, "cannot return a value from a kernel");
    writer.create(llvm.ReturnOp, {});
  }),
]);

class LlvmWriter extends BlockWriter {
  protected readonly lowerings = lowerings;

  jump(dest: BlockLabel, destOperands: readonly Value[]): void {
    this.create(llvm.BrOp, { dest, destOperands });
  }

  branch(ways: TwoWays): void {
    this.create(llvm.CondBrOp, ways);
  }

  compare(predicate: "slt" | "ult", lhs: Value, rhs: Value): Value {
    return new Scalars(this).icmp(predicate, lhs, rhs);
  }

  add(lhs: Value, rhs: Value): Value {
    return new Scalars(this).add(lhs, rhs);
  }
}

export const scfToLlvmPass = defineKernelPass({
  name: "convert-scf-to-llvm",
  summary: "Turns each kernel into an llvm.func of basic blocks.",
  run(kernel) {
    if (!findOp(kernel, (op) => lowerings.has(op.definition)) && llvm.FuncOp.is(kernel)) return kernel;
    const { op } = ptx.kernelOf(kernel);
    const { sym_name, arg_attrs, body } = func.FuncOp.match(op) ?? llvm.FuncOp.view(op);
    const function_type = llvm.FunctionType.get({ inputs: typesOf(body.blocks[0].arguments) });
    const fields = {
      sym_name,
      arg_attrs,
      function_type,
      body: new LlvmWriter(op.location).flattenRegion(body),
    };
    return llvm.FuncOp.build(fields, op.location, { attributes: discardableAttributes(op) });
  },
});
