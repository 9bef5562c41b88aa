/** The builtin attributes. */
import { floatBits, floatText, floatValue } from "./floats.ts";
import { type Attribute, type AttributeOf, attributeFamily, type Type } from "./interned.ts";
import { keywordOrString, quoteString, symbolText } from "./spelling.ts";
import { bitWidth, ComplexType, FloatType, f64, IntegerType, i1, i64, type ShapedType } from "./types.ts";

export type Attributes = Readonly<Record<string, Attribute>>;

/** `value` is read as signed, except that i1 holds 0 or 1 and `ui` types are unsigned. */
export const IntegerAttr = attributeFamily<{ type: Type; value: bigint }>(
  "integer",
  "an integer",
  ({ type, value }) => (type === i1 ? String(value !== 0n) : `${value} : ${type.text}`),
);
export type IntegerAttr = AttributeOf<typeof IntegerAttr>;

/** `bits` is the truth; `value` is the nearest JavaScript number. */
export const FloatAttr = attributeFamily<{ type: FloatType; bits: bigint; value: number }>(
  "float",
  "a float",
  ({ type, bits }) => `${floatText(type.name, bits)} : ${type.text}`,
);
export type FloatAttr = AttributeOf<typeof FloatAttr>;

export type ScalarAttr = IntegerAttr | FloatAttr;

export const StringAttr = attributeFamily<{ value: string; type?: Type }>(
  "string",
  "a string",
  ({ value, type }) => quoteString(value) + (type ? ` : ${type}` : ""),
);
export type StringAttr = AttributeOf<typeof StringAttr>;

export const UnitAttr = attributeFamily<{ isUnit: true }>("unit", "a unit attribute", () => "unit");
export const unitAttr = UnitAttr.get({ isUnit: true });

export const TypeAttr = attributeFamily<{ value: Type }>("type", "a type", ({ value }) => value.text);
export type TypeAttr = AttributeOf<typeof TypeAttr>;

export const SymbolRefAttr = attributeFamily<{ root: string; nested: readonly string[] }>(
  "symbol",
  "a symbol reference",
  ({ root, nested }) => [root, ...nested].map(symbolText).join("::"),
);
export type SymbolRefAttr = AttributeOf<typeof SymbolRefAttr>;

/** A scalar without its type: `1`, `true`, `1.000000e+00`. */
export function scalarText(scalar: ScalarAttr): string {
  return scalar.type === i1 ? scalar.text : scalar.text.slice(0, -scalar.type.text.length - 3);
}

/** Inside an array, i64 and f64 go without saying. */
function elementText(element: Attribute): string {
  if (IntegerAttr.is(element) && element.type === i64) return scalarText(element);
  const isDecimal = FloatAttr.is(element) && element.type === f64 && !element.text.startsWith("0x");
  return isDecimal ? scalarText(element) : element.text;
}

export const ArrayAttr = attributeFamily<{ elements: readonly Attribute[] }>(
  "array",
  "an array",
  ({ elements }) => `[${elements.map(elementText).join(", ")}]`,
);
export type ArrayAttr = AttributeOf<typeof ArrayAttr>;

/** `{a = 1 : i64, b}`, sorted by name. */
export function dictionaryText(entries: Attributes, names: readonly string[] = Object.keys(entries)): string {
  const entryText = (name: string): string =>
    entries[name] === unitAttr ? keywordOrString(name) : `${keywordOrString(name)} = ${entries[name].text}`;
  return `{${names.toSorted().map(entryText).join(", ")}}`;
}

export const DictionaryAttr = attributeFamily<{ entries: Attributes }>(
  "dictionary",
  "a dictionary",
  ({ entries }) => dictionaryText(entries),
);
export type DictionaryAttr = AttributeOf<typeof DictionaryAttr>;

/** `array<i32: 1, 2>`. `numbers` repeats the elements as JavaScript numbers. */
export const DenseArrayAttr = attributeFamily<{
  element: Type;
  elements: readonly ScalarAttr[];
  numbers: readonly number[];
}>("dense_array", "a dense array", ({ element, elements }) =>
  elements.length === 0 ? `array<${element}>` : `array<${element}: ${elements.map(scalarText).join(", ")}>`,
);
export type DenseArrayAttr = AttributeOf<typeof DenseArrayAttr>;

/** MLIR writes longer constants as a string of hexadecimal bytes. */
const LONGEST_LISTED_CONSTANT = 100;

function bitsOf(scalar: ScalarAttr): bigint {
  return FloatAttr.is(scalar) ? scalar.bits : BigInt.asUintN(bitWidth(scalar.type), scalar.value);
}

function hexText(elements: readonly ScalarAttr[]): string {
  const width = bitWidth(elements[0].type);
  const bytes = Buffer.alloc(
    width === 1 ? Math.ceil(elements.length / 8) : elements.length * Math.ceil(width / 8),
  );
  const stride = Math.ceil(width / 8);
  elements.forEach((element, position) => {
    const bits = bitsOf(element);
    if (width === 1) bytes[position >> 3] |= Number(bits) << (position & 7);
    else
      for (let i = 0; i < stride; i++) bytes[position * stride + i] = Number((bits >> BigInt(8 * i)) & 0xffn);
  });
  return `"0x${bytes.toString("hex").toUpperCase()}"`;
}

function nestedText(items: readonly string[], shape: readonly number[]): string {
  if (shape.length === 0) return items[0];
  const stride = items.length / shape[0];
  const rows = Array.from({ length: shape[0] }, (_, row) => items.slice(row * stride, (row + 1) * stride));
  return `[${rows.map((row) => nestedText(row, shape.slice(1))).join(", ")}]`;
}

function denseText(type: ShapedType, elements: readonly ScalarAttr[]): string {
  let items = elements.map(scalarText);
  if (ComplexType.is(type.element)) {
    items = items.flatMap((real, i, parts) => (i % 2 === 0 ? [`(${real},${parts[i + 1]})`] : []));
  }
  if (items.length <= 1) return items[0] ?? "";
  return items.length > LONGEST_LISTED_CONSTANT ? hexText(elements) : nestedText(items, type.shape);
}

/** Row-major `elements`; a splat has just one. A complex element takes two in a row. */
export const DenseElementsAttr = attributeFamily<{ type: ShapedType; elements: readonly ScalarAttr[] }>(
  "dense",
  "dense elements",
  ({ type, elements }) => `dense<${denseText(type, elements)}> : ${type.text}`,
);
export type DenseElementsAttr = AttributeOf<typeof DenseElementsAttr>;

/** An attribute that is carried but not understood: an affine map, or one of an unregistered dialect. */
export const OpaqueAttr = attributeFamily<{ spelling: string; type?: Type }>(
  "opaque",
  "an opaque attribute",
  ({ spelling, type }) => spelling + (type ? ` : ${type}` : ""),
);

/** Wraps `value` to the width of `type`, an integer type or index. */
export function integerAttr(value: number | bigint, type: Type = i64): IntegerAttr {
  const unsigned = type === i1 || (IntegerType.is(type) && type.signedness === "unsigned");
  const wrap = unsigned ? BigInt.asUintN : BigInt.asIntN;
  return IntegerAttr.get({ type, value: wrap(bitWidth(type), BigInt(value)) });
}

export function boolAttr(value: boolean): IntegerAttr {
  return integerAttr(value ? 1n : 0n, i1);
}

export function floatAttrFromBits(bits: number | bigint, type: FloatType): FloatAttr {
  return FloatAttr.get({ type, bits: BigInt(bits), value: floatValue(type.name, BigInt(bits)) });
}

/** Rounds to nearest, ties to even. */
export function floatAttr(value: number, type: FloatType): FloatAttr {
  return floatAttrFromBits(floatBits(type.name, value), type);
}

/** An integer or a float, as `type` demands. */
export function scalarAttr(value: number | bigint, type: Type): ScalarAttr {
  return FloatType.is(type) ? floatAttr(Number(value), type) : integerAttr(value, type);
}

export function stringAttr(value: string): StringAttr {
  return StringAttr.get({ value });
}

export function typeAttr(value: Type): TypeAttr {
  return TypeAttr.get({ value });
}

export function symbolRefAttr(root: string): SymbolRefAttr {
  return SymbolRefAttr.get({ root, nested: [] });
}

export function arrayAttr(elements: readonly Attribute[]): ArrayAttr {
  return ArrayAttr.get({ elements });
}

export function dictionaryAttr(entries: Attributes): DictionaryAttr {
  return DictionaryAttr.get({ entries: Object.freeze({ ...entries }) });
}

export function denseArrayOf(element: Type, elements: readonly ScalarAttr[]): DenseArrayAttr {
  return DenseArrayAttr.get({ element, elements, numbers: elements.map(({ value }) => Number(value)) });
}

const denseArrays = new Map<string, DenseArrayAttr>();

export function denseArrayAttr(values: readonly number[], element: Type = i64): DenseArrayAttr {
  // Most ops with variadic operands build one of these, so it pays to skip the elements.
  const key = `${element.id}:${values.join()}`;
  let array = denseArrays.get(key);
  if (!array) {
    const elements = values.map((value) => scalarAttr(value, element));
    array = denseArrayOf(element, elements);
    denseArrays.set(key, array);
  }
  return array;
}

/** Elements that are all equal become a splat. */
export function denseAttr(type: ShapedType, elements: readonly ScalarAttr[]): DenseElementsAttr {
  const parts = ComplexType.is(type.element) ? 2 : 1;
  const isSplat = elements.every((element, position) => element === elements[position % parts]);
  const kept = type.shape.includes(0) ? 0 : isSplat ? parts : elements.length;
  return DenseElementsAttr.get({ type, elements: elements.slice(0, kept) });
}

export function splatAttr(type: ShapedType, element: ScalarAttr): DenseElementsAttr {
  return denseAttr(type, [element]);
}

/** A scalar itself, or the one element of a splat. */
export function splatValueOf(attribute: Attribute | undefined): ScalarAttr | undefined {
  if (IntegerAttr.is(attribute) || FloatAttr.is(attribute)) return attribute;
  return DenseElementsAttr.is(attribute) && attribute.elements.length === 1
    ? attribute.elements[0]
    : undefined;
}

/** The type of a constant, or undefined for an attribute that has none. */
export function attributeType(attribute: Attribute): Type | undefined {
  if (IntegerAttr.is(attribute) || FloatAttr.is(attribute) || DenseElementsAttr.is(attribute))
    return attribute.type;
  return StringAttr.is(attribute) || OpaqueAttr.is(attribute) ? attribute.type : undefined;
}
