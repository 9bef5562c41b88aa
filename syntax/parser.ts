/** Whole inputs: a file of ops and aliases, one type, or one attribute. */
import {
  type Attribute,
  buildModule,
  fileLocation,
  ModuleOp,
  type Operation,
  stringAttr,
  type Type,
} from "../ir/index.ts";
import { AttributeParser, type ParseOptions } from "./attribute-parser.ts";
import { OperationParser } from "./op-parser.ts";

/** Where a module keeps the `{-# dialect_resources ... #-}` that its constants refer to. */
export const RESOURCES = "builtin.resources";

function parseAlias<T>(parser: AttributeParser, aliases: Map<string, T>, parseValue: () => T): void {
  const start = parser.location();
  const name = parser.prefixedName();
  if (aliases.has(name)) parser.fail(`redefinition of alias id '${name}'`, start);
  if (name.includes(".")) parser.fail("alias names with a '.' are reserved for dialects", start);
  parser.expect("=");
  aliases.set(name, parseValue());
}

function parseMetadata(parser: AttributeParser): string {
  const end = parser.text.indexOf("#-}", parser.position);
  return end < 0 ? parser.fail("this '{-#' has no '#-}'") : parser.takeRaw(end + 3);
}

function parseFile(parser: OperationParser): Operation {
  const operations: Operation[] = [];
  const resources: string[] = [];
  while (!parser.atEnd()) {
    if (parser.peek("#")) parseAlias(parser, parser.attributeAliases, () => parser.attribute());
    else if (parser.peek("!")) parseAlias(parser, parser.typeAliases, () => parser.type());
    else if (parser.peek("{-#")) resources.push(parseMetadata(parser));
    else operations.push(parser.operation());
  }
  parser.checkBlockNames();
  parser.checkValueNames();
  const explicit = operations.length === 1 && ModuleOp.is(operations[0]);
  const module = explicit ? operations[0] : buildModule(operations, fileLocation(parser.file, 0, 0));
  const kept = resources.filter((text) => text.includes("dialect_resources"));
  return kept.length > 0 ? module.withAttribute(RESOURCES, stringAttr(kept.join("\n"))) : module;
}

/** Ops that are not already one module are put in one. Call `verify` on the result. */
export function parseModule(text: string, options: ParseOptions): Operation {
  const parser = new OperationParser(text, options);
  try {
    return parseFile(parser);
  } catch (error) {
    throw parser.rootCause(error);
  }
}

function parseWhole<T>(text: string, options: ParseOptions, parse: (parser: AttributeParser) => T): T {
  const parser = new AttributeParser(text, options);
  const parsed = parse(parser);
  return parser.atEnd() ? parsed : parser.failExpected("the end of the input");
}

export function parseType(text: string, options: ParseOptions): Type {
  return parseWhole(text, options, (parser) => parser.type());
}

export function parseAttribute(text: string, options: ParseOptions): Attribute {
  return parseWhole(text, options, (parser) => parser.attribute());
}
