/** Gives functions, their returns and their calls the types that a conversion's `convertType` asks for. */

import { CallOp, FuncOp, ReturnOp } from "../../dialects/func/index.ts";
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
    if (!changes([...inputs, ...results], rewriter)) return UNCHANGED;
    const converted = (types: readonly Type[]): Type[] => types.flatMap((type) => rewriter.convertType(type));
    const blocks = func.body.blocks.map((block, i) => (i === 0 ? rewriter.convertSignature(block) : block));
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
  convertReturn,
  convertCall,
];
