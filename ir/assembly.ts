/** What a custom `parse` or `print` may ask of the parser and printer in syntax/. */
import type { Attributes } from "./attributes.ts";
import type { Attribute, Type, TypeConstraint } from "./interned.ts";
import type { Location } from "./location.ts";
import type { Block, BlockLabel, Region, Value } from "./operation.ts";

/** A `token` is punctuation (`(`, `->`) or a keyword (`to`). */
export interface Parser {
  /** Of the next token. */
  location(): Location;
  fail(message: string, location?: Location): never;

  peek(token: string): boolean;
  accept(token: string): boolean;
  expect(token: string): void;
  atKeyword(): boolean;
  keyword(): string;
  oneOf<const K extends string>(keywords: readonly K[]): K;

  atInteger(): boolean;
  /** Possibly negative; refused if a JavaScript number cannot hold it. */
  integer(): number;
  bigInteger(): bigint;
  atString(): boolean;
  string(): string;
  atSymbol(): boolean;
  /** `@name`, without the `@`. */
  symbol(): string;

  /** The `128x?x` before an element type; `?` gives DYNAMIC. */
  shape(): number[];
  type(): Type;
  type<T extends Type>(constraint: TypeConstraint<T>): T;
  /** What follows an arrow: one type, or any number in parentheses. */
  resultTypes(): Type[];
  /** Given a `type`, a number or `dense<...>` is read without a `: type` of its own. */
  attribute(type?: Type): Attribute;
  /** `{a = 1, b}`, or nothing. */
  optionalDictionary(): Attributes;

  /** One or more, separated by commas. */
  commaSeparated<T>(element: () => T): T[];
  /** Any number, separated by commas, between two tokens. */
  list<T>(open: string, close: string, element: () => T): T[];
}

/** A `%name` that a region will define, read before its type may be known. */
export interface ArgumentName {
  readonly name: string;
  readonly location: Location;
}

export interface OpParser extends Parser {
  /** How many results stand before the `=`. */
  readonly resultCount: number;

  atOperand(): boolean;
  /** A value used before its definition has no usable type until `expectType` gives it one. */
  operand(): Value;
  /** Any number, separated by commas. A comma that no value follows is left alone. */
  operands(): Value[];
  expectType(value: Value, type: Type): void;
  expectTypes(values: readonly Value[], types: readonly Type[]): void;
  /** `%a, %b : i32, f32`, or nothing. */
  typedOperands(): Value[];

  argumentName(): ArgumentName;
  /** Makes the value to pass to `region` or `block`, and takes a `loc(...)` if one follows. */
  argument(name: ArgumentName, type: Type): Value;
  /** `{ ... }`. Without `entryArguments`, the entry block may declare its own. */
  region(entryArguments?: readonly Value[]): Region;
  /** A region of exactly one block. */
  block(entryArguments?: readonly Value[]): Block;
  successor(): BlockLabel;

  /** Reads `{...}` (or `attributes {...}`) if present, and adds its entries to the op. */
  attributeDictionary(options?: { readonly keyword?: boolean }): void;
}

export interface ValueNames {
  /** `%name` */
  value(value: Value): string;
  /** `%a, %b` */
  values(values: readonly Value[]): string;
}

export interface RegionOptions {
  /** Print the entry block's label and arguments. Default: false, as the op's own syntax names them. */
  readonly entryArguments?: boolean;
  /** Print an implicit terminator even if it is bare. Default: false. */
  readonly terminator?: boolean;
  /** Print the label of an entry block that has no ops, to tell it from an empty region. Default: false. */
  readonly emptyBlock?: boolean;
}

/** The op's name is already written. Only `attributeDictionary` adds a space of its own. */
export interface OpPrinter extends ValueNames {
  write(text: string): void;
  /** Starts a line at the op's indentation. */
  newline(): void;
  /** `%a, %b : i32, f32` */
  typedValues(values: readonly Value[]): string;
  /** `%a: i32`, then the attributes if there are any, then the location if locations are printed. */
  argument(value: Value, attributes?: Attributes): string;
  /** `^bb1` */
  successor(label: BlockLabel): string;
  region(region: Region | Block, options?: RegionOptions): void;
  /** Writes ` {...}` with the discardable attributes and the declared ones in `include`, if any. */
  attributeDictionary(options?: { readonly keyword?: boolean; readonly include?: readonly string[] }): void;
}
