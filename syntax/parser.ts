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

/** `{-# section: { group: { key: "value" } } #-}`, checked and given back as text. */
function parseMetadata(parser: AttributeParser): string {
  const start = parser.position;
  const entries = (parseValue: () => unknown): unknown =>
    parser.list("{", "}", () => {
      if (parser.atString()) parser.string();
      else parser.keyword();
      parser.expect(":");
      parseValue();
    });
  parser.expect("{-#");
  while (!parser.peek("#-}")) {
    parser.oneOf(["dialect_resources", "external_resources"]);
    parser.expect(":");
    entries(() => entries(() => parser.accept("true") || parser.accept("false") || parser.string()));
    if (!parser.accept(",")) break;
  }
  const text = parser.text.slice(start, parser.position + "#-}".length);
  parser.expect("#-}");
  return text.replaceAll("\r\n", "\n");
}

/** `attempt` runs the parse of each alias and metadata section, and may go on after its failure. */
export function parseFile(
  parser: OperationParser,
  attempt: (parse: () => void) => void = (parse) => parse(),
): Operation {
  const operations: Operation[] = [];
  const resources: string[] = [];
  while (!parser.atEnd()) {
    if (parser.peek("#"))
      attempt(() => parseAlias(parser, parser.attributeAliases, () => parser.attribute()));
    else if (parser.peek("!")) attempt(() => parseAlias(parser, parser.typeAliases, () => parser.type()));
    else if (parser.peek("{-#")) attempt(() => resources.push(parseMetadata(parser)));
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
