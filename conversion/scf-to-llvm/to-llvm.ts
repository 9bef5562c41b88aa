/**
 * Structured control flow to blocks. Regions keep their arguments and an op's results become those of
 * the block after it, so no use changes.
 *
 *   scf.for                              scf.while                      scf.if
 *     br head(lower, inits)                br before(inits)               cond_br c, then, else
 *   head(i, carried):                    before(carried): ...           then: ...  br end(yielded)
 *     cond_br i < upper,                   cond_br c,                   else: ...  br end(yielded)
 *       body, end(carried)                   after(args), end(args)     end(results):
 *   body: ...                            after(args): ...
 *     br head(i + step, yielded)           br before(yielded)
 *   end(results):                        end(results):
 */

import * as cf from "../../dialects/cf/index.ts";
import * as func from "../../dialects/func/index.ts";
import * as llvm from "../../dialects/llvm/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import {
  Block,
  BlockLabel,
  Builder,
  bitWidth,
  bodyOf,
  discardableAttributes,
  findOp,
  i1,
  i32,
  i64,
  type OpDefinition,
  type Operation,
  type OpView,
  opError,
  Region,
  typesOf,
  type Value,
} from "../../ir/index.ts";
import { defineKernelPass } from "../../transforms/kernel-pass.ts";
import { Scalars } from "../llvm-builder/scalars.ts";

/** Fills one block at a time. */
class BlockWriter extends Builder {
  readonly blocks: Block[] = [];
  #open: { label: BlockLabel; args: readonly Value[] } | undefined;

  start(label: BlockLabel, args: readonly Value[] = []): void {
    this.finish();
    this.#open = { label, args };
  }

  finish(): void {
    if (this.#open) this.blocks.push(new Block(this.#open.args, this.take(), this.#open.label));
  }

  jump(dest: BlockLabel, destOperands: readonly Value[]): void {
    this.create(llvm.BrOp, { dest, destOperands });
  }

  flatten(operations: readonly Operation[]): void {
    for (const op of operations) {
      const lower = lowerings.get(op.definition);
      if (lower) this.at(op.location, () => lower(op, this));
      else this.insert(op);
    }
  }
}

type Lowering = (op: Operation, writer: BlockWriter) => void;

function rule<V extends OpView, F extends object>(
  root: OpDefinition<V, F>,
  lower: (view: V, writer: BlockWriter) => void,
): [OpDefinition, Lowering] {
  return [root, (op, writer) => lower(root.view(op), writer)];
}

const lowerings: ReadonlyMap<OpDefinition, Lowering> = new Map([
  rule(scf.ForOp, ({ op, lowerBound, upperBound, step, unsignedCmp, inits, body, results }, writer) => {
    if (!llvm.Scalar.is(step.type))
      throw opError(op, `counts in ${step.type}; run convert-arith-to-llvm first`);
    const [head, trueDest, end] = [new BlockLabel(), new BlockLabel(), new BlockLabel()];
    const [counter, ...carried] = body.arguments;
    const s = new Scalars(writer);
    writer.jump(head, [lowerBound, ...inits]);
    writer.start(head, body.arguments);
    const condition = s.icmp(unsignedCmp ? "ult" : "slt", counter, upperBound);
    writer.create(llvm.CondBrOp, { condition, trueDest, falseDest: end, falseDestOperands: carried });
    writer.start(trueDest);
    writer.flatten(bodyOf(body));
    writer.jump(head, [s.add(counter, step), ...scf.yieldedBy(body)]);
    writer.start(end, results);
  }),
  rule(scf.WhileOp, ({ inits, before, after, results }, writer) => {
    const [head, trueDest, falseDest] = [new BlockLabel(), new BlockLabel(), new BlockLabel()];
    const [condition, ...args] = before.operations[before.operations.length - 1].operands;
    writer.jump(head, inits);
    writer.start(head, before.arguments);
    writer.flatten(bodyOf(before));
    writer.create(llvm.CondBrOp, {
      condition,
      trueDest,
      trueDestOperands: args,
      falseDest,
      falseDestOperands: args,
    });
    writer.start(trueDest, after.arguments);
    writer.flatten(bodyOf(after));
    writer.jump(head, scf.yieldedBy(after));
    writer.start(falseDest, results);
  }),
  rule(scf.IfOp, ({ condition, thenBlock, elseBlock, results }, writer) => {
    const end = new BlockLabel();
    const arms = (elseBlock ? [thenBlock, elseBlock] : [thenBlock]).map((block) => ({
      block,
      label: new BlockLabel(),
    }));
    writer.create(llvm.CondBrOp, { condition, trueDest: arms[0].label, falseDest: arms.at(1)?.label ?? end });
    for (const { block, label } of arms) {
      writer.start(label);
      writer.flatten(bodyOf(block));
      writer.jump(end, scf.yieldedBy(block));
    }
    writer.start(end, results);
  }),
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

export const scfToLlvmPass = defineKernelPass({
  name: "convert-scf-to-llvm",
  summary: "Turns each kernel into an llvm.func of basic blocks.",
  run(kernel) {
    if (!findOp(kernel, (op) => lowerings.has(op.definition)) && llvm.FuncOp.is(kernel)) return kernel;
    const { op } = ptx.kernelOf(kernel);
    const { sym_name, arg_attrs, body } = func.FuncOp.match(op) ?? llvm.FuncOp.view(op);
    const writer = new BlockWriter(op.location);
    for (const block of body.blocks) {
      writer.start(block.label, block.arguments);
      writer.flatten(block.operations);
    }
    writer.finish();
    const function_type = llvm.FunctionType.get({ inputs: typesOf(body.blocks[0].arguments) });
    const fields = { sym_name, arg_attrs, function_type, body: new Region(writer.blocks) };
    return llvm.FuncOp.build(fields, op.location, { attributes: discardableAttributes(op) });
  },
});
