import {
  type Attribute,
  ComplexType,
  didYouMean,
  FloatType,
  floatType,
  functionType,
  IntegerAttr,
  IntegerType,
  index,
  integerType,
  isFloatName,
  MemRefType,
  none,
  OpaqueAttr,
  OpaqueType,
  StridedLayoutAttr,
  TupleType,
  type Type,
  tensorType,
  UnrankedMemRefType,
  UnrankedTensorType,
  VectorType,
} from "../ir/index.ts";
import { scalarNames } from "../numerics/elements.ts";
import type { AttributeParser } from "./attribute-parser.ts";
import { MAX_INTEGER_WIDTH } from "./limits.ts";

const INTEGER_TYPE = /^([su]?)i(\d+)$/;

const simpleTypes = new Map<string, Type>([
  ["index", index],
  ["none", none],
]);

const compoundTypes = new Map<string, (parser: AttributeParser) => Type>([
  ["tensor", parseTensor],
  ["memref", parseMemRef],
  ["vector", parseVector],
  ["complex", parseComplex],
  ["tuple", (parser) => TupleType.get({ members: parser.list("<", ">", () => parser.type()) })],
]);

/** Those worth suggesting. */
export const BUILTIN_TYPE_NAMES: readonly string[] = [...scalarNames, "none", ...compoundTypes.keys()];

export function atType(parser: AttributeParser): boolean {
  const word = parser.peekKeyword();
  if (word === "") return parser.peek("!") || parser.peek("(");
  return simpleTypes.has(word) || compoundTypes.has(word) || isFloatName(word) || INTEGER_TYPE.test(word);
}

export function parseTypeValue(parser: AttributeParser): Type {
  const word = parser.peekKeyword();
  if (word !== "") {
    const found = simpleTypes.get(word) ?? compoundTypes.get(word) ?? newSimpleType(parser, word);
    parser.advanceTo(parser.position + word.length);
    return typeof found === "function" ? found(parser) : found;
  }
  if (parser.peek("!")) {
    const { typeAliases, options } = parser;
    return parser.dialectSymbol<Type>("!", typeAliases, options.registry.types, (spelling) =>
      OpaqueType.get({ spelling }),
    );
  }
  if (!parser.peek("(")) parser.failExpected("a type");
  const inputs = parser.list("(", ")", () => parser.type());
  parser.expect("->");
  return functionType(inputs, parser.resultTypes());
}

function newSimpleType(parser: AttributeParser, word: string): Type {
  const [, sign, width] = INTEGER_TYPE.exec(word) ?? [];
  if (width === undefined && !isFloatName(word)) {
    if (parser.atLineStart()) parser.failExpected("a type");
    parser.fail(`unknown type '${word}'${didYouMean(word, BUILTIN_TYPE_NAMES)}`);
  }
  if (Number(width) > MAX_INTEGER_WIDTH)
    parser.fail(`integer bitwidth is limited to ${MAX_INTEGER_WIDTH} bits`);
  const signedness = sign === "s" ? "signed" : sign === "u" ? "unsigned" : "signless";
  const type = isFloatName(word) ? floatType(word) : integerType(Number(width), signedness);
  simpleTypes.set(word, type);
  return type;
}

const NUMBERS = ["integer", "float"];
const ELEMENT_KINDS = {
  complex: NUMBERS,
  vector: [...NUMBERS, "index"],
  tensor: [...NUMBERS, "index", "complex", "vector"],
  memref: [...NUMBERS, "index", "complex", "vector", "memref", "unranked_memref"],
};

function parseElement(parser: AttributeParser, container: keyof typeof ELEMENT_KINDS): Type {
  const start = parser.location();
  const element = parser.type();
  if (ELEMENT_KINDS[container].includes(element.kind) || element.text.startsWith("!")) return element;
  return parser.fail(`invalid ${container} element type ${element}`, start);
}

/** Undefined for `*x`. */
function parseShape(parser: AttributeParser): number[] | undefined {
  parser.expect("<");
  if (!parser.accept("*")) return parser.shape();
  parser.expectTimes();
  return undefined;
}

function parseTensor(parser: AttributeParser): Type {
  const shape = parseShape(parser);
  const element = parseElement(parser, "tensor");
  const encoding = shape && parser.accept(",") ? parser.attribute() : undefined;
  parser.expect(">");
  return shape ? tensorType(shape, element, encoding) : UnrankedTensorType.get({ element });
}

function isAffineMap(attribute: Attribute): boolean {
  return OpaqueAttr.is(attribute) && attribute.spelling.startsWith("affine_map");
}

function isIdentityMap(attribute: Attribute): boolean {
  return /^affine_map<(\([\w,]*\))->\1>$/.test(attribute.text.replace(/\s/g, ""));
}

function parseMemRef(parser: AttributeParser): Type {
  const shape = parseShape(parser);
  const element = parseElement(parser, "memref");
  let layout: Attribute | undefined;
  let memorySpace: Attribute | undefined;
  while (parser.accept(",")) {
    const start = parser.location();
    const attribute = parser.attribute();
    const isLayout = StridedLayoutAttr.is(attribute) || isAffineMap(attribute);
    if (memorySpace) parser.fail("expected memory space to be last in memref type", start);
    if (isLayout && (layout || !shape)) parser.fail("this memref cannot take a layout here", start);
    if (StridedLayoutAttr.is(attribute) && attribute.strides.length !== shape?.length) {
      parser.fail(`expected the number of strides to match the rank, ${shape?.length}`, start);
    }
    if (isLayout) layout = attribute;
    else memorySpace = attribute;
  }
  parser.expect(">");
  // The defaults have one spelling: none.
  if (layout && isIdentityMap(layout)) layout = undefined;
  if (IntegerAttr.is(memorySpace) && memorySpace.value === 0n) memorySpace = undefined;
  return shape
    ? MemRefType.get({ shape, element, layout, memorySpace })
    : UnrankedMemRefType.get({ element, memorySpace });
}

function parseVector(parser: AttributeParser): Type {
  parser.expect("<");
  const shape: number[] = [];
  const scalable: number[] = [];
  while (parser.atDigit() || parser.peek("[")) {
    const start = parser.location();
    const bracketed = parser.accept("[");
    if (bracketed) scalable.push(shape.length);
    shape.push(parser.decimal());
    if (shape.at(-1) === 0) parser.fail("vector types must have positive constant sizes", start);
    if (bracketed) parser.expect("]");
    parser.expectTimes();
  }
  const element = parseElement(parser, "vector");
  parser.expect(">");
  return VectorType.get({ shape, element, scalable: scalable.length > 0 ? scalable : undefined });
}

function parseComplex(parser: AttributeParser): Type {
  parser.expect("<");
  const start = parser.location();
  const part = parseElement(parser, "complex");
  if (!IntegerType.is(part) && !FloatType.is(part))
    parser.fail(`invalid complex element type ${part}`, start);
  parser.expect(">");
  return ComplexType.get({ part });
}
