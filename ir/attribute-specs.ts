/** How an op's attributes appear in its builder, its view and its syntax: as plain TypeScript values. */
import type { Parser } from "./assembly.ts";
import {
  boolAttr,
  DenseArrayAttr,
  denseArrayAttr,
  IntegerAttr,
  integerAttr,
  StringAttr,
  SymbolRefAttr,
  stringAttr,
  symbolRefAttr,
  TypeAttr,
  typeAttr,
  unitAttr,
} from "./attributes.ts";
import type { Attribute, AttributeDefinition, Family, Type, TypeConstraint } from "./interned.ts";
import { keywordOrString, quoteString, symbolText } from "./spelling.ts";
import { i1, i64 } from "./types.ts";

export interface AttributeCodec<T> {
  readonly summary: string;
  /** Undefined means that the attribute is not of this kind. */
  decode(attribute: Attribute): T | undefined;
  /** Undefined means that nothing is stored. */
  encode(value: T): Attribute | undefined;
  /** The syntax of `$name` in an assembly format. Default: the attribute's own. */
  parse?(parser: Parser): T;
  print?(value: T): string;
  /** Whether the value starts here. Needed only to open an optional group. */
  at?(parser: Parser): boolean;
}

export class AttributeSpec<T = unknown, Omittable extends boolean = boolean> {
  constructor(
    readonly codec: AttributeCodec<T>,
    readonly omittable: Omittable,
    /** What the view holds when a builder or the text leaves the attribute out. */
    readonly fallback?: T,
  ) {}

  optional(): AttributeSpec<T | undefined, true> {
    return new AttributeSpec<T | undefined, true>(this.codec, true);
  }

  default(value: T): AttributeSpec<T, true> {
    return new AttributeSpec(this.codec, true, value);
  }
}

function custom<T>(codec: AttributeCodec<T>): AttributeSpec<T, false> {
  return new AttributeSpec(codec, false);
}

function intOf(type: Type): AttributeSpec<number, false> {
  return custom({
    summary: `an integer of type ${type}`,
    decode: (attribute) =>
      IntegerAttr.is(attribute) && attribute.type === type ? Number(attribute.value) : undefined,
    encode: (value) => integerAttr(value, type),
    parse(parser) {
      const start = parser.location();
      const value = parser.integer();
      const fits = Number(integerAttr(value, type).value) === value;
      return fits ? value : parser.fail(`${value} does not fit in ${type}`, start);
    },
    print: String,
    at: (parser) => parser.atInteger(),
  });
}

function intsOf(type: Type): AttributeSpec<readonly number[], false> {
  return custom<readonly number[]>({
    summary: `an array<${type}>`,
    decode: (attribute) =>
      DenseArrayAttr.is(attribute) && attribute.element === type ? attribute.numbers : undefined,
    encode: (values) => denseArrayAttr(values, type),
    parse: (parser) => parser.list("[", "]", () => parser.integer()),
    print: (values) => `[${values.join(", ")}]`,
    at: (parser) => parser.peek("["),
  });
}

/** Stored as a string, or, given `storage`, as the case's position in an integer of that type. */
function enumOf<const K extends string>(cases: readonly K[], storage?: Type): AttributeSpec<K, false> {
  const stored: Attribute[] = cases.map((name, i) => (storage ? integerAttr(i, storage) : stringAttr(name)));
  return custom<K>({
    summary: `one of ${cases.join(", ")}`,
    decode: (attribute) => cases[stored.indexOf(attribute)],
    encode: (name) => stored[cases.indexOf(name)] ?? stringAttr(name),
    parse: (parser) => parser.oneOf(cases),
    print: keywordOrString,
    at: (parser) => parser.atString() || cases.some((name) => parser.peek(name)),
  });
}

/** The attribute itself. In a format, a dialect's attribute drops its `#dialect.name`. */
function of<P>(
  family: Family<Attribute, P> | AttributeDefinition<P>,
): AttributeSpec<Attribute & Readonly<P>, false> {
  const whole: AttributeCodec<Attribute & Readonly<P>> = {
    summary: "parse" in family ? `a #${family.name}` : family.summary,
    decode: (attribute) => (family.is(attribute) ? attribute : undefined),
    encode: (attribute) => attribute,
  };
  if (!("parse" in family)) return custom(whole);
  return custom({
    ...whole,
    parse(parser) {
      if (parser.peek("<")) return family.parse(parser);
      const start = parser.location();
      const attribute = parser.attribute();
      return family.is(attribute)
        ? attribute
        : parser.fail(`expected ${whole.summary}, got ${attribute}`, start);
    },
    print: (attribute) => attribute.text.slice(family.name.length + 1),
    at: (parser) => parser.peek("<"),
  });
}

function type<T extends Type>(constraint: TypeConstraint<T>): AttributeSpec<T, false> {
  return custom<T>({
    summary: constraint.summary,
    decode: (attribute) =>
      TypeAttr.is(attribute) && constraint.is(attribute.value) ? attribute.value : undefined,
    encode: typeAttr,
    parse: (parser) => parser.type(constraint),
  });
}

const stringCodec: AttributeCodec<string> = {
  summary: "a string",
  decode: (attribute) => (StringAttr.is(attribute) ? attribute.value : undefined),
  encode: stringAttr,
  parse: (parser) => parser.string(),
  print: quoteString,
  at: (parser) => parser.atString(),
};

const symbolSyntax: Pick<AttributeCodec<string>, "parse" | "print" | "at"> = {
  parse: (parser) => parser.symbol(),
  print: symbolText,
  at: (parser) => parser.atSymbol(),
};

export const attr = {
  custom,
  of,
  type,
  enum: enumOf,
  intOf,
  intsOf,
  int: intOf(i64),
  ints: intsOf(i64),
  string: custom(stringCodec),
  any: custom<Attribute>({
    summary: "an attribute",
    decode: (attribute) => attribute,
    encode: (attribute) => attribute,
  }),
  bool: custom<boolean>({
    summary: "true or false",
    decode: (attribute) =>
      IntegerAttr.is(attribute) && attribute.type === i1 ? attribute.value !== 0n : undefined,
    encode: boolAttr,
  }),
  /** Present or absent. In a format, `$name` is the keyword `name`. */
  flag: custom<boolean>({
    summary: "a flag",
    decode: (attribute) => (attribute === unitAttr ? true : undefined),
    encode: (present) => (present ? unitAttr : undefined),
  }).default(false),
  /** The `@name` that an op defines. */
  symbolName: custom({ ...stringCodec, ...symbolSyntax }),
  /** An `@name` that an op refers to. */
  symbol: custom<string>({
    summary: "a flat symbol reference",
    decode: (attribute) =>
      SymbolRefAttr.is(attribute) && attribute.nested.length === 0 ? attribute.root : undefined,
    encode: symbolRefAttr,
    ...symbolSyntax,
  }),
} as const;
