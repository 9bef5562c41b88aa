import {
  AnyType,
  type Attributes,
  attr,
  type Block,
  CallLike,
  ConstantLike,
  defineDialect,
  defineOp,
  discardableAttributes,
  FunctionType,
  functionType,
  hasParent,
  IsolatedFromAbove,
  noMatch,
  type Operation,
  Pure,
  Region,
  replaceWith,
  sameTypes,
  symbolText,
  Terminator,
  type Type,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
} from "../../ir/index.ts";
import { SymbolTable } from "../../ir/traits.ts";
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
    no_inline: attr.flag,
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
    const start = parser.location();
    const body = parser.peek("{") && !parser.peek("{-#") ? parser.region(named) : undefined;
    if (body?.blocks.length === 0) parser.fail("expected non-empty function body", start);
    return {
      sym_name,
      sym_visibility,
      function_type: functionType(types(inputs), types(results)),
      arg_attrs: attributes(inputs),
      res_attrs: attributes(results),
      body: body ?? new Region([]),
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
    printer.attributeDictionary({ keyword: true, include: ["no_inline"] });
    if (!args) return;
    printer.write(" ");
    printer.region(body);
  },
  verify({ function_type: { inputs, results }, sym_visibility, arg_attrs, res_attrs, body }, context) {
    const [parent] = context.ancestors;
    if (parent?.hasTrait(IsolatedFromAbove) && !parent.hasTrait(SymbolTable))
      context.error(`is a symbol, but its parent '${parent.name}' is not a symbol table`);
    if (arg_attrs && arg_attrs.length !== inputs.length) {
      context.error(`has attributes for ${arg_attrs.length} arguments, but takes ${inputs.length}`);
    }
    if (res_attrs && res_attrs.length !== results.length) {
      context.error(`has attributes for ${res_attrs.length} results, but gives ${results.length}`);
    }
    const plain = [...(arg_attrs ?? []), ...(res_attrs ?? [])]
      .flatMap(Object.keys)
      .find((name) => !name.includes("."));
    if (plain)
      context.error(
        `arguments and results may only have dialect attributes, such as tile.align, but got '${plain}'`,
      );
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

function signatureOf(name: string, context: VerifyContext): FunctionType {
  const target = FuncOp.match(context.lookupSymbol(name));
  return target?.function_type ?? context.error(`'${name}' does not reference a valid function`);
}

export const CallOp = defineOp({
  name: "func.call",
  summary: "Calls a function of the same module.",
  operands: { args: variadic(AnyType) },
  attributes: { callee: attr.symbol, arg_attrs: dictionaries, res_attrs: dictionaries, no_inline: attr.flag },
  results: { results: variadic(AnyType) },
  format: "$callee `(` $args `)` attr-dict `:` functional-type($args, $results)",
  verify({ callee, args, results }, context) {
    const signature = signatureOf(callee, context);
    requireTypes("operands", args, signature.inputs, context);
    requireTypes("results", results, signature.results, context);
  },
});

CallLike.attach(CallOp, ({ callee, args }) => ({ callee, arguments: args }));

export const ConstantOp = defineOp({
  name: "func.constant",
  summary: "A function of the same module, as a value.",
  attributes: { value: attr.symbol },
  results: { result: FunctionType },
  traits: [ConstantLike],
  format: "attr-dict $value `:` type($result)",
  resultName: () => "f",
  verify({ value, result }, context) {
    const signature = signatureOf(value, context);
    if (signature !== result.type)
      context.error(`reference to function with mismatched type: '${value}' is ${signature}`);
  },
});

export const CallIndirectOp = defineOp({
  name: "func.call_indirect",
  summary: "Calls a function value.",
  operands: { callee: FunctionType, args: variadic(AnyType) },
  attributes: { arg_attrs: dictionaries, res_attrs: dictionaries },
  results: { results: variadic(AnyType) },
  inferResults: ({ callee }) => ({ results: callee.type.results }),
  parse(parser) {
    const callee = parser.operand();
    const args = parser.list("(", ")", () => parser.operand());
    parser.attributeDictionary();
    parser.expect(":");
    const type = parser.type(FunctionType);
    parser.expectType(callee, type);
    parser.expectTypes(args, type.inputs);
    return { callee, args };
  },
  print({ callee, args }, printer) {
    printer.write(` ${printer.value(callee)}(${printer.values(args)})`);
    printer.attributeDictionary({ include: ["arg_attrs", "res_attrs"] });
    printer.write(` : ${callee.type}`);
  },
  verify: ({ callee, args }, context) => requireTypes("operands", args, callee.type.inputs, context),
  canonicalize({ op, callee, ...rest }, rewriter) {
    const known = rewriter.producer(callee, ConstantOp);
    if (!known) return noMatch("the callee is not a constant");
    const attributes = discardableAttributes(op);
    return replaceWith(rewriter.create(CallOp, { ...rest, callee: known.value }, { attributes }).results);
  },
});

export const funcDialect = defineDialect({
  name: "func",
  summary: "Functions and calls.",
  operations: [FuncOp, ReturnOp, CallOp, CallIndirectOp, ConstantOp],
});
