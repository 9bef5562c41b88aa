/** Operands that mix values with integer literals: indices, lists of them, and regions of buffers. */

import { bufferInfo, type MemorySpace } from "../../interfaces/buffers.ts";
import { type Index, type RegionOperand, whole } from "../../interfaces/regions.ts";
import {
  ArrayAttr,
  type Attribute,
  arrayAttr,
  type CompositeSpec,
  counted,
  DenseArrayAttr,
  DYNAMIC,
  defineOperand,
  denseArrayAttr,
  IntegerOrIndexType,
  index,
  type OpParser,
  type TypeConstraint,
  type Value,
  type ValueNames,
} from "../../ir/index.ts";

export function isValueOperand(operand: RegionOperand): boolean {
  return bufferInfo(operand.buffer.type) === undefined;
}

export function parseIndex(parser: OpParser): Index {
  if (parser.atOperand()) return parser.operand();
  const start = parser.location();
  if (!parser.atInteger()) parser.fail("expected a value or an integer");
  const literal = parser.integer();
  return literal === DYNAMIC ? parser.fail(`${literal} is too large for an index literal`, start) : literal;
}

export function printIndices(indices: readonly Index[], names: ValueNames): string {
  return indices.map((item) => (typeof item === "number" ? item : names.value(item))).join(", ");
}

function valuesAmong(indices: readonly Index[]): Value[] {
  return indices.filter((item) => typeof item !== "number");
}

/** The literals of a list, with DYNAMIC where a value stands. */
function literalsOf(indices: readonly Index[]): Attribute {
  return denseArrayAttr(indices.map((item) => (typeof item === "number" ? item : DYNAMIC)));
}

/** Rebuilds one list per attribute, if together they have a place for each value. */
function decodeLists(
  values: readonly Value[],
  lists: readonly (Attribute | undefined)[],
): Index[][] | undefined {
  let next = 0;
  const decoded: Index[][] = [];
  for (const literals of lists) {
    if (!DenseArrayAttr.is(literals)) return undefined;
    decoded.push(literals.numbers.map((literal) => (literal === DYNAMIC ? values[next++] : literal)));
  }
  return next === values.length ? decoded : undefined;
}

function nonIndexAmong(indices: readonly Index[]): string | undefined {
  const wrong = valuesAmong(indices).find((value) => value.type !== index);
  return wrong && `takes index values and integer literals, but got ${wrong.type}`;
}

/** One literal, or a value of any integer type. */
export const IndexOperand = defineOperand<Index>({
  summary: "an integer value or literal",
  encode: (item) =>
    typeof item === "number" ? { values: [], attribute: literalsOf([item]) } : { values: [item] },
  decode(values, attribute) {
    const items = attribute ? decodeLists(values, [attribute])?.[0] : values;
    return items?.length === 1 ? items[0] : undefined;
  },
  parse: parseIndex,
  print: (item, names) => printIndices([item], names),
  verify: (item) =>
    typeof item === "number" || IntegerOrIndexType.is(item.type)
      ? undefined
      : `must be an index or an integer, but got ${item.type}`,
});

/** Any number of indices, separated by commas. The op's syntax supplies the brackets. */
export const IndexList = defineOperand<readonly Index[]>({
  summary: "a list of index values and literals",
  encode: (indices) => ({ values: valuesAmong(indices), attribute: literalsOf(indices) }),
  decode: (values, attribute) => decodeLists(values, [attribute])?.[0],
  parse: (parser) =>
    parser.atOperand() || parser.atInteger() ? parser.commaSeparated(() => parseIndex(parser)) : [],
  print: printIndices,
  verify: nonIndexAmong,
});

const SPACE_NAMES: Readonly<Record<MemorySpace, string>> = {
  global: "global",
  shared: "shared",
  tmem: "TMEM",
};

/** A region of a buffer in one of `spaces`, or else a bare value of a type that `orValue` accepts. */
export function MemoryRegion(
  spaces: readonly MemorySpace[] = ["global", "shared", "tmem"],
  orValue?: TypeConstraint,
): CompositeSpec<RegionOperand, false> {
  const memories = spaces.map((space) => SPACE_NAMES[space]).join(" or ");
  const summary = `a region of a ${memories} buffer${orValue ? `, or ${orValue.summary}` : ""}`;
  return defineOperand<RegionOperand>({
    summary,
    encode({ buffer, offsets, sizes }) {
      if (offsets.length === 0 && !sizes) return { values: [buffer] };
      const lists = sizes ? [offsets, sizes] : [offsets];
      return { values: [buffer, ...lists.flatMap(valuesAmong)], attribute: arrayAttr(lists.map(literalsOf)) };
    },
    decode([buffer, ...indices], attribute) {
      if (!attribute) return buffer && indices.length === 0 ? whole(buffer) : undefined;
      const lists = buffer && ArrayAttr.is(attribute) ? decodeLists(indices, attribute.elements) : undefined;
      if (lists?.length === 1) return { buffer, offsets: lists[0] };
      return lists?.length === 2 ? { buffer, offsets: lists[0], sizes: lists[1] } : undefined;
    },
    parse(parser) {
      const buffer = parser.operand();
      const list = (): Index[] => parser.list("[", "]", () => parseIndex(parser));
      const offsets = parser.peek("[") ? list() : [];
      return parser.peek("[") ? { buffer, offsets, sizes: list() } : { buffer, offsets };
    },
    print({ buffer, offsets, sizes }, names) {
      const lists = sizes ? [offsets, sizes] : offsets.length > 0 ? [offsets] : [];
      return names.value(buffer) + lists.map((list) => `[${printIndices(list, names)}]`).join("");
    },
    verify({ buffer, offsets, sizes }) {
      const info = bufferInfo(buffer.type);
      if (!info && orValue?.is(buffer.type)) {
        return offsets.length > 0 || sizes ? `has offsets, but ${buffer.type} is not a buffer` : undefined;
      }
      if (!info || !spaces.includes(info.space)) return `must be ${summary}, but got ${buffer.type}`;
      if (offsets.length > info.shape.length) {
        return `has ${counted(offsets.length, "offset")}, but ${buffer.type} has rank ${info.shape.length}`;
      }
      if (sizes && sizes.length !== offsets.length) {
        return `has ${counted(offsets.length, "offset")} but ${counted(sizes.length, "size")}`;
      }
      return nonIndexAmong(offsets) ?? nonIndexAmong(sizes ?? []);
    },
  });
}
