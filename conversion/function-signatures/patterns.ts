/** Gives functions, their blocks, branches, returns and calls the types that a conversion's `convertType` asks for. */

import { BranchOp, CondBranchOp, SwitchOp } from "../../dialects/cf/index.ts";
import { CallOp, FuncOp, ReturnOp } from "../../dialects/func/index.ts";
import { Branches } from "../../ir/control-flow.ts";
import {
  type Attributes,
  functionType,
  noMatch,
  Region,
  type Type,
  typesOf,
  updateTo,
} from "../../ir/index.ts";
import {
  type ConversionPattern,
  type ConversionRewriter,
  defineConversion,
  replaceWithParts,
} from "../../rewrites/index.ts";

const UNCHANGED = noMatch("its types need no conversion");

function changes(types: readonly Type[], rewriter: ConversionRewriter): boolean {
  return types.some((type) => {
    const parts = rewriter.convertType(type);
    return parts.length !== 1 || parts[0] !== type;
  });
}

/** Each part of an argument or result keeps the attributes of the whole. */
function perPart(
  attributes: readonly Attributes[] | undefined,
  types: readonly Type[],
  rewriter: ConversionRewriter,
): Attributes[] | undefined {
  return attributes?.flatMap((own, position) => rewriter.convertType(types[position]).map(() => own));
}

// No pattern names a root, which would make the op illegal even when its types are right.
const convertFunction = defineConversion({
  name: "convert-function-signature",
  rewrite({ op }, rewriter) {
    const func = FuncOp.match(op);
    if (!func) return UNCHANGED;
    const { inputs, results } = func.function_type;
    const blockTypes = func.body.blocks.flatMap((block) => typesOf(block.arguments));
    if (!changes([...inputs, ...results, ...blockTypes], rewriter)) return UNCHANGED;
    const converted = (types: readonly Type[]): Type[] => types.flatMap((type) => rewriter.convertType(type));
    const blocks = func.body.blocks.map((block) => rewriter.convertSignature(block));
    return updateTo(
      FuncOp.update(op, {
        function_type: functionType(converted(inputs), converted(results)),
        arg_attrs: perPart(func.arg_attrs, inputs, rewriter),
        res_attrs: perPart(func.res_attrs, results, rewriter),
        body: new Region(blocks),
      }),
    );
  },
});

const convertReturn = defineConversion({
  name: "convert-return",
  rewrite: ({ op }, rewriter) =>
    ReturnOp.is(op) && changes(typesOf(op.operands), rewriter)
      ? updateTo(ReturnOp.update(op, { values: op.operands.flatMap((value) => rewriter.converted(value)) }))
      : UNCHANGED,
});

const convertBranch = defineConversion({
  name: "convert-branch",
  rewrite({ op }, rewriter) {
    const passed = Branches.of(op);
    if (!passed || !changes(typesOf(passed.flat()), rewriter)) return UNCHANGED;
    const [first, ...others] = passed.map((values) => values.flatMap((value) => rewriter.converted(value)));
    if (BranchOp.is(op)) return updateTo(BranchOp.update(op, { destOperands: first }));
    if (CondBranchOp.is(op))
      return updateTo(CondBranchOp.update(op, { trueDestOperands: first, falseDestOperands: others[0] }));
    if (!SwitchOp.is(op)) return noMatch("it is not a branch of the cf dialect");
    return updateTo(
      SwitchOp.update(op, {
        defaultOperands: first,
        caseOperands: others.flat(),
        case_operand_segments: others.map(({ length }) => length),
      }),
    );
  },
});

const convertCall = defineConversion({
  name: "convert-call",
  rewrite({ op }, rewriter) {
    const call = CallOp.match(op);
    if (!call || !changes(typesOf([...op.operands, ...op.results]), rewriter)) return UNCHANGED;
    const types = op.results.map(({ type }) => rewriter.convertType(type));
    const { results } = rewriter.create(CallOp, {
      callee: call.callee,
      no_inline: call.no_inline,
      args: call.args.flatMap((value) => rewriter.converted(value)),
      results: types.flat(),
      arg_attrs: perPart(call.arg_attrs, typesOf(op.operands), rewriter),
      res_attrs: perPart(call.res_attrs, typesOf(op.results), rewriter),
    });
    const rest = [...results];
    return replaceWithParts(types.map(({ length }) => rest.splice(0, length)));
  },
});

/** For a conversion that runs on a whole module, so that callers and callees change together. */
export const functionSignaturePatterns: readonly ConversionPattern[] = [
  convertFunction,
  convertBranch,
  convertReturn,
  convertCall,
];
