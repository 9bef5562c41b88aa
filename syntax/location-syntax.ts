/** `loc(...)`, both ways. */
import {
  attributeFamily,
  type FileLocation,
  type Location,
  quoteString,
  unknownLocation,
} from "../ir/index.ts";
import type { AttributeParser } from "./attribute-parser.ts";
import type { Bookmark } from "./scanner.ts";

function rangeText({ file, line, column, end }: FileLocation): string {
  const start = `${quoteString(file)}:${line}:${column}`;
  return end ? `${start} to ${end.line === line ? "" : end.line}:${end.column}` : start;
}

function bodyText(location: Location): string {
  switch (location.kind) {
    case "unknown":
      return "unknown";
    case "file":
      return rangeText(location);
    case "name":
      return (
        quoteString(location.name) +
        (location.child.kind === "unknown" ? "" : `(${bodyText(location.child)})`)
      );
    case "callsite":
      return `callsite(${bodyText(location.callee)} at ${bodyText(location.caller)})`;
    case "fused":
      return `fused${location.metadata ? `<${location.metadata}>` : ""}[${location.parts.map(bodyText).join(", ")}]`;
  }
}

export function locationText(location: Location): string {
  return `loc(${bodyText(location)})`;
}

export const LocationAttr = attributeFamily<{ location: Location }>(
  "location",
  "a location",
  ({ location }) => locationText(location),
);

const laterAliases = new WeakMap<AttributeParser, Map<string, Bookmark>>();

/** Where each `#name = loc(...)` has its value. MLIR prints these after the ops that use them. */
function findLocationAliases(parser: AttributeParser): Map<string, Bookmark> {
  const found = new Map<string, Bookmark>();
  let line = parser.options.firstLine ?? 1;
  let lineStart = 0;
  for (const text of parser.text.split("\n")) {
    const match = /^\s*#([\w$-]+)\s*=\s*(?=loc\b)/.exec(text);
    if (match) found.set(match[1], { position: lineStart + match[0].length, line, lineStart });
    line++;
    lineStart += text.length + 1;
  }
  laterAliases.set(parser, found);
  return found;
}

const resolvedAliases = new WeakMap<Bookmark, Location>();

function parseAlias(parser: AttributeParser): Location {
  const start = parser.location();
  const name = parser.prefixedName();
  const known = parser.attributeAliases.get(name);
  if (known)
    return LocationAttr.is(known)
      ? known.location
      : parser.fail(`expected location, but found '${known}'`, start);
  const definition = (laterAliases.get(parser) ?? findLocationAliases(parser)).get(name);
  if (!definition) return parser.fail(`location alias '#${name}' was never defined`, start);
  let location = resolvedAliases.get(definition);
  if (!location) {
    const resume = parser.bookmark();
    parser.jumpTo(definition);
    const attribute = parser.attribute();
    location = LocationAttr.is(attribute) ? attribute.location : unknownLocation;
    resolvedAliases.set(definition, location);
    parser.jumpTo(resume);
  }
  return location;
}

function parseFileOrName(parser: AttributeParser): Location {
  const name = parser.string();
  if (!parser.accept(":")) {
    return { kind: "name", name, child: parser.peek("(") ? parseLocationBody(parser) : unknownLocation };
  }
  const line = parser.decimal();
  const column = parser.accept(":") ? parser.decimal() : 0;
  if (!parser.accept("to")) return { kind: "file", file: name, line, column };
  const endLine = parser.atDigit() ? parser.decimal() : line;
  parser.expect(":");
  return { kind: "file", file: name, line, column, end: { line: endLine, column: parser.decimal() } };
}

function parseInstance(parser: AttributeParser): Location {
  if (parser.peek("#")) return parseAlias(parser);
  if (parser.atString()) return parseFileOrName(parser);
  if (parser.accept("unknown")) return unknownLocation;
  if (parser.accept("callsite")) {
    parser.expect("(");
    const callee = parseNested(parser);
    parser.expect("at");
    const caller = parseNested(parser);
    parser.expect(")");
    return { kind: "callsite", callee, caller };
  }
  if (!parser.accept("fused")) parser.failExpected("a location");
  const metadata = parser.peek("<") ? parser.list("<", ">", () => parser.attribute())[0]?.text : undefined;
  return { kind: "fused", parts: parser.list("[", "]", () => parseNested(parser)), metadata };
}

function parseNested(parser: AttributeParser): Location {
  parser.enter();
  const location = parseInstance(parser);
  parser.leave();
  return location;
}

/** After `loc`. */
export function parseLocationBody(parser: AttributeParser): Location {
  parser.expect("(");
  const location = parseNested(parser);
  parser.expect(")");
  return location;
}
