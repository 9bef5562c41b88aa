import {
  AnyType,
  type Attributes,
  attr,
  type Block,
  CallLike,
  defineDialect,
  defineOp,
  FunctionType,
  functionType,
  hasParent,
  IsolatedFromAbove,
  type Operation,
  Pure,
  Region,
  sameTypes,
  symbolText,
  Terminator,
  type Type,
  TypeAttr,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
} from "../../ir/index.ts";
import { dictionaries, type Parameter, parseSignature, signatureText } from "./signature.ts";

const visibilities = ["public", "private", "nested"] as const;

function requireTypes(
  noun: string,
  values: readonly Value[],
  types: readonly Type[],
  context: VerifyContext,
): void {
  if (sameTypes(typesOf(values), types)) return;
  context.error(
    `has ${noun} (${typesOf(values).join(", ")}), but the function's signature says (${types.join(", ")})`,
  );
}

export const FuncOp = defineOp({
  name: "func.func",
  summary: "A function, or without a body, its declaration.",
  attributes: {
    sym_name: attr.symbolName,
    function_type: attr.type(FunctionType),
    sym_visibility: attr.enum(visibilities).optional(),
    arg_attrs: dictionaries,
    res_attrs: dictionaries,
  },
  regions: { body: "region" },
  traits: [IsolatedFromAbove],
  defaultDialect: "func",
  parse(parser) {
    const sym_visibility = parser.atSymbol() ? undefined : parser.oneOf(visibilities);
    const sym_name = parser.symbol();
    const { inputs, results } = parseSignature(parser);
    parser.attributeDictionary({ keyword: true });
    const named = inputs.flatMap(({ value }) => value ?? []);
    if (named.length > 0 && named.length < inputs.length)
      parser.fail("either all arguments have names, or none");
    const types = (list: Parameter[]): Type[] => list.map(({ type }) => type);
    const attributes = (list: Parameter[]): Attributes[] =>
      list.map((parameter) => parameter.attributes ?? {});
    return {
      sym_name,
      sym_visibility,
      function_type: functionType(types(inputs), types(results)),
      arg_attrs: attributes(inputs),
      res_attrs: attributes(results),
      body: parser.peek("{") ? parser.region(named.length > 0 ? named : undefined) : new Region([]),
    };
  },
  print({ sym_name, sym_visibility, function_type, arg_attrs, res_attrs, body }, printer) {
    const args = body.blocks.at(0)?.arguments;
    const inputs = function_type.inputs.map((type, i) => ({
      type,
      attributes: arg_attrs?.[i],
      value: args?.[i],
    }));
    const results = function_type.results.map((type, i) => ({ type, attributes: res_attrs?.[i] }));
    if (sym_visibility) printer.write(` ${sym_visibility}`);
    printer.write(` ${symbolText(sym_name)}${signatureText(printer, inputs, results)}`);
    printer.attributeDictionary({ keyword: true });
    if (!args) return;
    printer.write(" ");
    printer.region(body);
  },
  verify({ function_type: { inputs, results }, sym_visibility, arg_attrs, res_attrs, body }, context) {
    if (arg_attrs && arg_attrs.length !== inputs.length) {
      context.error(`has attributes for ${arg_attrs.length} arguments, but takes ${inputs.length}`);
    }
    if (res_attrs && res_attrs.length !== results.length) {
      context.error(`has attributes for ${res_attrs.length} results, but gives ${results.length}`);
    }
    if (body.blocks.length > 0)
      requireTypes("entry block arguments", body.blocks[0].arguments, inputs, context);
    else if ((sym_visibility ?? "public") === "public")
      context.error("symbol declaration cannot have public visibility");
  },
});

/** The first block of a function that has a body. */
export function entryBlock(func: Operation): Block {
  return func.regions[0].blocks[0];
}

export const ReturnOp = defineOp({
  name: "func.return",
  summary: "Ends a function with its results.",
  operands: { values: variadic(AnyType) },
  traits: [Pure, Terminator, hasParent("func.func")],
  format: "attr-dict ($values^ `:` type($values))?",
  verify({ values }, context) {
    requireTypes("operands", values, context.enclosing(FuncOp)?.function_type.results ?? [], context);
  },
});

export const CallOp = defineOp({
  name: "func.call",
  summary: "Calls a function of the same module.",
  operands: { args: variadic(AnyType) },
  attributes: { callee: attr.symbol },
  results: { results: variadic(AnyType) },
  format: "$callee `(` $args `)` attr-dict `:` functional-type($args, $results)",
  verify({ callee, args, results }, context) {
    const target = context.lookupSymbol(callee);
    const signature = FuncOp.is(target) ? target?.attributes.function_type : undefined;
    if (!TypeAttr.is(signature) || !FunctionType.is(signature.value)) {
      return context.error(`'${callee}' does not reference a valid function`);
    }
    requireTypes("operands", args, signature.value.inputs, context);
    requireTypes("results", results, signature.value.results, context);
  },
});

CallLike.attach(CallOp, ({ callee, args }) => ({ callee, arguments: args }));

export const funcDialect = defineDialect({
  name: "func",
  summary: "Functions and calls.",
  operations: [FuncOp, ReturnOp, CallOp],
});
