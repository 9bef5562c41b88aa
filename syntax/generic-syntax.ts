/** `"dialect.op"(operands) [successors] <{properties}> (regions) {attributes} : type`, both ways. */
import {
  type Attributes,
  DictionaryAttr,
  dictionaryText,
  FunctionType,
  type Location,
  NOTHING,
  type OpDefinition,
  Operation,
  type OpPrinter,
  quoteString,
  resultTypesText,
  type Type,
  typesOf,
  UNREGISTERED_PROPERTIES,
  unregisteredOp,
  type Value,
} from "../ir/index.ts";
import type { OperationParser } from "./op-parser.ts";

function parseDefinition(parser: OperationParser, location: Location): OpDefinition {
  const name = parser.string();
  const { registry, allowUnregistered } = parser.options;
  const definition = registry.operations.get(name);
  if (definition) return definition;
  if (name === "" || name.includes("\0"))
    parser.fail("an operation name is not empty and holds no null", location);
  if (!allowUnregistered) parser.failUnknown(`op '${name}'`, name, registry.operations.keys(), location);
  return unregisteredOp(name);
}

function parseProperties(parser: OperationParser, definition: OpDefinition): Attributes | undefined {
  if (!parser.accept("<")) return undefined;
  const start = parser.location();
  const properties = parser.attribute();
  parser.expect(">");
  if (!definition.registered) return { [UNREGISTERED_PROPERTIES]: properties };
  if (DictionaryAttr.is(properties)) return properties.entries;
  return parser.fail(`expected the properties of '${definition.name}' as a dictionary`, start);
}

export function parseGenericOp(
  parser: OperationParser,
  location: Location,
  makeResult: (type: Type, position: number) => Value,
): Operation {
  const definition = parseDefinition(parser, location);
  parser.beginOp(definition);
  const operands = parser.list("(", ")", () => parser.operand());
  const successors = parser.peek("[") ? parser.list("[", "]", () => parser.successor()) : NOTHING;
  const properties = parseProperties(parser, definition);
  const regions = parser.peek("(") ? parser.list("(", ")", () => parser.region()) : NOTHING;
  const discardable = parser.optionalDictionary();
  parser.expect(":");
  const type = parser.type(FunctionType);
  parser.expectTypes(operands, type.inputs);
  const attributes = definition.layout.complete(
    definition.layout.operands.withAllSizes(
      properties ? { ...discardable, ...properties } : discardable,
      operands.length,
    ),
  );
  const results = [...type.results].map(makeResult);
  return new Operation(definition, location, operands.slice(), results, attributes, regions, successors);
}

export function printGenericOp(printer: OpPrinter, op: Operation): void {
  const { attributes } = op;
  const { properties } = op.definition.layout;
  const names = Object.keys(attributes);
  const declared = names.filter((name) => properties.has(name));
  const discardable = names.filter((name) => !properties.has(name) && name !== UNREGISTERED_PROPERTIES);

  printer.write(`${quoteString(op.name)}(${printer.values(op.operands)})`);
  if (op.successors.length > 0)
    printer.write(`[${op.successors.map((label) => printer.successor(label)).join(", ")}]`);
  if (declared.length > 0) printer.write(` <${dictionaryText(attributes, declared)}>`);
  if (attributes[UNREGISTERED_PROPERTIES]) printer.write(` <${attributes[UNREGISTERED_PROPERTIES]}>`);
  op.regions.forEach((region, i) => {
    printer.write(i === 0 ? " (" : ", ");
    printer.region(region, { entryArguments: true, terminator: true, emptyBlock: true });
  });
  if (op.regions.length > 0) printer.write(")");
  if (discardable.length > 0) printer.write(` ${dictionaryText(attributes, discardable)}`);
  printer.write(` : (${typesOf(op.operands).join(", ")}) -> ${resultTypesText(typesOf(op.results))}`);
}
