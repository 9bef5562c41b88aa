/** Compiles an op's assembly format into the elements that its parser and printer both follow. */
import {
  type AttributeSlot,
  attr,
  didYouMean,
  type OpDefinition,
  type RegionSpec,
  SameOperandsAndResultType,
  type ValueSlot,
} from "../ir/index.ts";

/** The operands or results whose types stand together in the text. */
export interface TypeSource {
  readonly side: "operands" | "results";
  readonly slots: readonly ValueSlot[];
}

export type Variable =
  | { readonly kind: "operand"; readonly name: string; readonly slot: ValueSlot }
  | { readonly kind: "attribute"; readonly name: string; readonly slot: AttributeSlot }
  /** A flag is its own keyword, unless it anchors a group that has another. */
  | { readonly kind: "flag"; readonly name: string; readonly silent?: boolean }
  | { readonly kind: "region"; readonly name: string; readonly spec: RegionSpec }
  | { readonly kind: "successor"; readonly name: string; readonly many: boolean };

export interface Group {
  readonly kind: "group";
  readonly elements: readonly Element[];
  /** The group is printed when this is present. */
  readonly anchor: Element;
}

export interface Literal {
  readonly kind: "literal";
  readonly text: string;
  readonly spacing: {
    /** The text with a space in front. */
    readonly spaced: string;
    readonly clingsToWord: boolean;
    readonly clingsToPunctuation: boolean;
    /** Nothing after it needs a space. */
    readonly opens: boolean;
    readonly isPunctuation: boolean;
  };
}

/** MLIR's rules. An empty or blank literal replaces the automatic space. */
export function literal(text: string): Literal {
  const spacing = {
    spaced: ` ${text}`,
    clingsToWord: /^[ <>(){}[\],]?$/.test(text),
    clingsToPunctuation: /^[ >)}\],]?$/.test(text),
    opens: /^[ <({[]?$/.test(text),
    isPunctuation: !/^\w/.test(text),
  };
  return { kind: "literal", text, spacing };
}

export type Element =
  | Variable
  | Group
  | Literal
  | { readonly kind: "types"; readonly source: TypeSource }
  | { readonly kind: "functional-type"; readonly inputs: TypeSource; readonly results: TypeSource }
  | { readonly kind: "attr-dict"; readonly keyword: boolean }
  /** Neighbouring groups and flags, which may be written in any order. */
  | { readonly kind: "clauses"; readonly clauses: readonly Element[] };

export interface Format {
  readonly definition: OpDefinition;
  readonly elements: readonly Element[];
  /** Declared attributes that the format does not place, and that go in the dictionary. */
  readonly unplaced: readonly AttributeSlot[];
  readonly sameType: boolean;
}

const TOKEN = /`[^`]*`|\$?[\w-]+|\S/g;

class FormatCompiler {
  readonly #tokens: string[];
  readonly used = new Set<string>();

  constructor(
    private readonly definition: OpDefinition,
    private readonly source: string,
  ) {
    this.#tokens = (source.match(TOKEN) ?? []).reverse();
  }

  fail(problem: string): never {
    throw new Error(`the format of '${this.definition.name}' ${problem}: ${this.source}`);
  }

  #accept(token: string): boolean {
    return this.#tokens.at(-1) === token && this.#tokens.pop() !== undefined;
  }

  #expect(token: string): void {
    if (!this.#accept(token)) this.fail(`lacks a '${token}' before '${this.#tokens.at(-1) ?? "its end"}'`);
  }

  sequence(): Element[] {
    const elements: Element[] = [];
    while (this.#tokens.length > 0) {
      const element = this.#element();
      const last = elements.at(-1);
      if (element.kind !== "group" && element.kind !== "flag") elements.push(element);
      else if (last?.kind === "clauses")
        elements[elements.length - 1] = { ...last, clauses: [...last.clauses, element] };
      else elements.push({ kind: "clauses", clauses: [element] });
    }
    return elements;
  }

  #element(): Element {
    const token = this.#tokens.pop() ?? this.fail("ends too early");
    if (token.startsWith("`")) return literal(token.slice(1, -1));
    if (token.startsWith("$")) return this.#variable(token.slice(1));
    if (token === "(") return this.#group();
    if (token === "attr-dict" || token === "attr-dict-with-keyword")
      return { kind: "attr-dict", keyword: token !== "attr-dict" };
    if (token !== "type" && token !== "functional-type") this.fail(`has the unknown directive '${token}'`);
    this.#expect("(");
    const source = this.#typeSource();
    if (token === "functional-type") this.#expect(",");
    const results = token === "functional-type" ? this.#typeSource() : undefined;
    this.#expect(")");
    return results ? { kind: "functional-type", inputs: source, results } : { kind: "types", source };
  }

  #group(): Group {
    const elements: Element[] = [];
    let anchor: Element | undefined;
    while (!this.#accept(")")) {
      elements.push(this.#element());
      if (this.#accept("^")) anchor = elements.at(-1);
    }
    this.#expect("?");
    if (anchor?.kind === "flag" && elements[0] !== anchor)
      elements[elements.indexOf(anchor)] = { ...anchor, silent: true };
    return { kind: "group", elements, anchor: anchor ?? this.fail("has an optional group with no '^'") };
  }

  #typeSource(): TypeSource {
    const { layout } = this.definition;
    const token = this.#tokens.pop() ?? this.fail("ends too early");
    if (token === "operands" || token === "results") return { side: token, slots: layout[token].slots };
    for (const side of ["operands", "results"] as const) {
      const slot = layout[side].slots.find(({ name }) => `$${name}` === token);
      if (slot && slot.arity !== "composite") return { side, slots: [slot] };
    }
    return this.fail(`asks for the type of '${token}', which is not a plain operand or a result`);
  }

  #variable(name: string): Variable {
    const { operands, attributes, regions, successors } = this.definition.layout;
    const named = (slot: { readonly name: string }): boolean => slot.name === name;
    this.used.add(name);
    const operand = operands.slots.find(named);
    if (operand) return { kind: "operand", name, slot: operand };
    const slot = attributes.find(named);
    if (slot) return slot.spec === attr.flag ? { kind: "flag", name } : { kind: "attribute", name, slot };
    const region = regions.find(named);
    if (region) return { kind: "region", ...region };
    const successor = successors.find(named);
    if (successor) return { kind: "successor", name, many: successor.spec === "labels" };
    const known = [...operands.slots, ...attributes, ...regions, ...successors].map((field) => field.name);
    return this.fail(`names the unknown field '${name}'${didYouMean(name, known)}`);
  }
}

function compile(definition: OpDefinition, source: string): Format {
  const compiler = new FormatCompiler(definition, source);
  const elements = compiler.sequence();
  const { operands, attributes, regions, successors } = definition.layout;
  const missing = [...operands.slots, ...regions, ...successors].find(({ name }) => !compiler.used.has(name));
  if (missing) compiler.fail(`leaves out '${missing.name}'`);
  if (!elements.some(({ kind }) => kind === "attr-dict"))
    elements.push({ kind: "attr-dict", keyword: false });
  const unplaced = attributes.filter(({ name }) => !compiler.used.has(name));
  return { definition, elements, unplaced, sameType: definition.traits.has(SameOperandsAndResultType) };
}

const formats = new Map<OpDefinition, Format>();

/** Compiled on first use. Undefined if the op has no format. */
export function formatOf(definition: OpDefinition): Format | undefined {
  const source = definition.spec.format;
  if (source === undefined) return undefined;
  let format = formats.get(definition);
  if (!format) {
    format = compile(definition, source);
    formats.set(definition, format);
  }
  return format;
}

/** The values in an operand or result field. */
export function valuesIn<T>(slot: ValueSlot, field: unknown): readonly T[] {
  if (field === undefined) return [];
  if (slot.arity === "composite") return slot.codec.encode(field).values as readonly T[];
  return slot.arity === "variadic" ? (field as readonly T[]) : [field as T];
}

/** Spaces the items and literals of one op by MLIR's rules. */
export class Spacer {
  #wantsSpace = true;
  #afterPunctuation = false;

  /** The literal, with the space before it if it takes one. */
  literal({ text, spacing }: Literal): string {
    const clings = this.#afterPunctuation ? spacing.clingsToPunctuation : spacing.clingsToWord;
    const spaced = this.#wantsSpace && !clings ? spacing.spaced : text;
    this.#wantsSpace = !spacing.opens;
    this.#afterPunctuation = spacing.isPunctuation;
    return spaced;
  }

  beforeItem(): string {
    const space = this.#wantsSpace || !this.#afterPunctuation ? " " : "";
    this.#wantsSpace = true;
    this.#afterPunctuation = false;
    return space;
  }
}
