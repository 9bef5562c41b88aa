/** Number literals, and the constants made of many: `dense<...>` and `array<...>`. */
import {
  type Attribute,
  bitWidth,
  boolAttr,
  byteWidth,
  ComplexType,
  denseArrayOf,
  denseAttr,
  elementCount,
  FloatType,
  floatAttrFromBits,
  floatBitsOfLiteral,
  IntegerOrIndexType,
  IntegerType,
  i1,
  index,
  integerAttr,
  isStaticShape,
  type Location,
  OpaqueAttr,
  quoteString,
  type ScalarAttr,
  ScalarType,
  ShapedType,
  sameShape,
  type Type,
} from "../ir/index.ts";
import type { AttributeParser } from "./attribute-parser.ts";
import { integerOf, type Scanner } from "./scanner.ts";

/** A literal whose type comes later in the text. */
export interface Literal {
  readonly text: string;
  readonly location: Location;
}

export function parseLiteral(scanner: Scanner): Literal {
  const location = scanner.location();
  const text = scanner.peek("true") || scanner.peek("false") ? scanner.keyword() : scanner.numberLiteral();
  return { text, location };
}

function floatOf(scanner: Scanner, { text, location }: Literal, type: FloatType): ScalarAttr {
  if (text.includes(".")) return floatAttrFromBits(floatBitsOfLiteral(type.name, text), type);
  if (text.startsWith("-0x"))
    scanner.fail("hexadecimal float literal should not have a leading minus", location);
  if (!text.startsWith("0x")) {
    scanner.fail(`unexpected decimal integer literal for a floating point value; write ${text}.0`, location);
  }
  if (BigInt(text) >> BigInt(type.width) !== 0n) {
    scanner.fail(`hexadecimal float constant out of range for type ${type}`, location);
  }
  return floatAttrFromBits(BigInt(text), type);
}

/** Programs repeat a few literals many times, and exact float conversion is slow. */
const knownLiterals = new Map<Type, Map<string, ScalarAttr>>();

export function scalarOf(scanner: Scanner, literal: Literal, type: Type): ScalarAttr {
  const known = knownLiterals.get(type) ?? new Map<string, ScalarAttr>();
  let scalar = known.get(literal.text);
  if (!scalar) {
    scalar = convertLiteral(scanner, literal, type);
    knownLiterals.set(type, known.set(literal.text, scalar));
  }
  return scalar;
}

function convertLiteral(scanner: Scanner, literal: Literal, type: Type): ScalarAttr {
  const { text, location } = literal;
  if (text === "true" || text === "false") {
    return type === i1
      ? boolAttr(text === "true")
      : scanner.fail(`'${text}' is an i1, not ${type}`, location);
  }
  if (FloatType.is(type)) return floatOf(scanner, literal, type);
  if (text.includes(".")) scanner.fail(`floating point value not valid for specified type ${type}`, location);
  if (!IntegerOrIndexType.is(type))
    scanner.fail(`integer literal not valid for specified type ${type}`, location);
  const value = integerOf(text);
  const signedness = IntegerType.is(type) ? type.signedness : "signed";
  const fitsSigned = signedness !== "unsigned" && BigInt.asIntN(bitWidth(type), value) === value;
  const fitsUnsigned = signedness !== "signed" && BigInt.asUintN(bitWidth(type), value) === value;
  if (!fitsSigned && !fitsUnsigned) scanner.fail(`integer constant out of range for type ${type}`, location);
  return integerAttr(value, type);
}

/** After `array`. */
export function parseDenseArray(parser: AttributeParser): Attribute {
  parser.expect("<");
  const start = parser.location();
  const element = parser.type();
  if (!ScalarType.is(element) || element === index || (element !== i1 && bitWidth(element) % 8 !== 0)) {
    parser.fail(`array elements must be i1, or integers or floats of whole bytes, not ${element}`, start);
  }
  const parseElement = (): ScalarAttr => {
    const { text, location } = parseLiteral(parser);
    // Here alone, MLIR takes a whole number for a float.
    const whole = FloatType.is(element) && /^-?\d+$/.test(text);
    return scalarOf(parser, { text: whole ? `${text}.0` : text, location }, element);
  };
  const elements = parser.accept(":") ? parser.commaSeparated(parseElement) : [];
  parser.expect(">");
  return denseArrayOf(element, elements);
}

interface DenseContents {
  readonly literals: Literal[];
  readonly strings: string[];
  hasPairs: boolean;
}

/** Reads one element or one nested list, and gives its shape. */
function parseNested(parser: AttributeParser, contents: DenseContents): number[] {
  if (parser.peek("[")) {
    const start = parser.location();
    parser.enter();
    const rows = parser.list("[", "]", () => parseNested(parser, contents));
    parser.leave();
    if (rows.some((row) => !sameShape(row, rows[0]))) {
      parser.fail("tensor literal is invalid; ranks are not consistent between elements", start);
    }
    return [rows.length, ...(rows[0] ?? [])];
  }
  if (parser.atString()) contents.strings.push(parser.string());
  else if (parser.accept("(")) {
    contents.hasPairs = true;
    contents.literals.push(parseLiteral(parser));
    parser.expect(",");
    contents.literals.push(parseLiteral(parser));
    parser.expect(")");
  } else contents.literals.push(parseLiteral(parser));
  return [];
}

/** `"0x..."` holds little-endian elements, each in whole bytes, except that i1 takes one bit. */
function decodeHex(hex: string, scalar: Type, count: number, splatCount: number): ScalarAttr[] | undefined {
  if (!/^0x[\da-fA-F]*$/.test(hex) || hex.length % 2 !== 0) return undefined;
  const bytes = Buffer.from(hex.slice(2), "hex");
  if (bitWidth(scalar) === 1) {
    const isSplat = bytes.length === 1 && (bytes[0] === 0 || bytes[0] === 0xff);
    if (!isSplat && bytes.length !== Math.ceil(count / 8)) return undefined;
    return Array.from({ length: isSplat ? 1 : count }, (_, i) =>
      integerAttr((bytes[i >> 3] >> (i & 7)) & 1, scalar),
    );
  }
  const stride = byteWidth(scalar);
  if (bytes.length !== stride * count && bytes.length !== stride * splatCount) return undefined;
  return Array.from({ length: bytes.length / stride }, (_, i) => {
    const bits = bytes
      .subarray(i * stride, (i + 1) * stride)
      .reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
    return FloatType.is(scalar)
      ? floatAttrFromBits(BigInt.asUintN(scalar.width, bits), scalar)
      : integerAttr(bits, scalar);
  });
}

function nestedStrings(strings: readonly string[], shape: readonly number[]): string {
  if (shape.length === 0) return quoteString(strings[0]);
  const stride = strings.length / shape[0];
  const row = (i: number): string =>
    nestedStrings(strings.slice(i * stride, (i + 1) * stride), shape.slice(1));
  return `[${Array.from({ length: shape[0] }, (_, i) => row(i)).join(", ")}]`;
}

/** After `dense`. */
export function parseDenseElements(parser: AttributeParser, knownType: Type | undefined): Attribute {
  const start = parser.location();
  parser.expect("<");
  const contents: DenseContents = { literals: [], strings: [], hasPairs: false };
  const written = parser.peek(">") ? undefined : parseNested(parser, contents);
  parser.expect(">");
  if (!knownType) parser.expect(":");
  const type = knownType ?? parser.type();
  if (!ShapedType.is(type) || !isStaticShape(type.shape)) {
    parser.fail(`elements literal must be a shaped type with a static shape, not ${type}`, start);
  }
  if (written ? written.length > 0 && !sameShape(written, type.shape) : elementCount(type.shape) !== 0) {
    const shapes = `([${written?.join(", ") ?? 0}]) does not match type ([${type.shape.join(", ")}])`;
    parser.fail(`inferred shape of elements literal ${shapes}`, start);
  }

  const { literals, strings, hasPairs } = contents;
  const scalar = ComplexType.is(type.element) ? type.element.part : type.element;
  const parts = scalar === type.element ? 1 : 2;
  if (!ScalarType.is(scalar)) {
    if (literals.length > 0) parser.fail(`elements of type ${scalar} must be strings`, start);
    const spelling = written ? nestedStrings(strings, new Set(strings).size === 1 ? [] : written) : "";
    return OpaqueAttr.get({ spelling: `dense<${spelling}>`, type });
  }
  if (strings.length > 0) {
    const count = elementCount(type.shape) * parts;
    const elements = written?.length === 0 ? decodeHex(strings[0], scalar, count, parts) : undefined;
    return denseAttr(
      type,
      elements ?? parser.fail(`expected a string of hexadecimal bytes that fills ${type}`, start),
    );
  }
  if (
    literals.length > 0 &&
    (hasPairs !== (parts === 2) || literals.length !== elementCount(written ?? []) * parts)
  ) {
    parser.fail(
      `each element of type ${type.element} must be ${parts === 2 ? "a pair" : "one number"}`,
      start,
    );
  }
  return denseAttr(
    type,
    literals.map((literal) => scalarOf(parser, literal, scalar)),
  );
}
