/**
 * Most ops of a large module are plain: they have a fixed number of operands and results, and every attribute at
 * its default. Their format then comes down to a list of words, operands and types, which is quick to follow.
 */

import {
  type Location,
  type OpDefinition,
  Operation,
  type OpPrinter,
  type Type,
  type Value,
} from "../ir/index.ts";
import { blankList } from "../ir/operation.ts";
import { type Element, type Format, formatOf, type Literal, Spacer } from "./format.ts";
import type { OperationParser } from "./op-parser.ts";

interface Part {
  readonly kind: "word" | "operand" | "operand-type" | "result-type";
  /** Of the operand or result. */
  readonly position: number;
  readonly word: string;
  /** What is printed before it, and for a word, the word too. */
  readonly printed: string;
}

export interface PlainForm {
  readonly definition: OpDefinition;
  readonly parts: readonly Part[];
  /** The same with the words merged into what follows them, and then the rest. */
  readonly printedParts: readonly Part[];
  readonly ending: string;
  /** Whether the text gives every result's type, or all types are one. */
  readonly canBeParsed: boolean;
  readonly sameType: boolean;
}

/** Undefined for an element that a plain op has too, but that is none of the parts. */
function partsOf(
  element: Element,
  { definition: { layout } }: Format,
): (Literal | Omit<Part, "printed">)[] | undefined {
  switch (element.kind) {
    case "literal":
      return [element];
    case "operand":
      return [{ kind: "operand", position: layout.operands.slots.indexOf(element.slot), word: "" }];
    case "types": {
      const { side, slots } = element.source;
      const position = layout[side].slots.indexOf(slots[0]);
      return slots.length === 1
        ? [{ kind: side === "operands" ? "operand-type" : "result-type", position, word: "" }]
        : undefined;
    }
    case "clauses":
      return element.clauses.every(isAbsentByDefault) ? [] : undefined;
    case "attr-dict":
      return [];
    default:
      return undefined;
  }
}

/** A clause that opens with a keyword, and is printed only for an attribute that is set. */
function isAbsentByDefault(clause: Element): boolean {
  if (clause.kind !== "group") return clause.kind === "flag";
  const [first] = clause.elements;
  return (
    first.kind === "literal" &&
    !first.spacing.isPunctuation &&
    ["attribute", "flag"].includes(clause.anchor.kind)
  );
}

function isSeparator(element: Element | undefined): boolean {
  return element?.kind === "literal" && [":", ",", "->"].includes(element.text);
}

function plainFormIn(format: Format): PlainForm | undefined {
  const { definition, elements, sameType } = format;
  const { isFixed, attributes, results } = definition.layout;
  const found = elements.map((element) => partsOf(element, format));
  if (!isFixed || found.includes(undefined) || !attributes.every(({ spec }) => spec.omittable))
    return undefined;
  const spacer = new Spacer();
  const parts = found
    .flatMap((list) => list ?? [])
    .map(
      (part): Part =>
        part.kind === "literal"
          ? { kind: "word", position: 0, word: part.text.trim(), printed: spacer.literal(part) }
          : { kind: part.kind, position: part.position, word: "", printed: spacer.beforeItem() },
    );
  let ending = "";
  const printedParts: Part[] = [];
  for (const part of parts) {
    ending += part.printed;
    if (part.kind === "word") continue;
    printedParts.push({ ...part, printed: ending });
    ending = "";
  }
  const types = parts.filter(({ kind }) => kind.endsWith("type"));
  // Each optional element must stand before a word: only then does the plain form stop at one that is present.
  const isGuarded = (i: number): boolean =>
    found[i]?.length !== 0 || (found[i + 1]?.length === 0 ? isGuarded(i + 1) : isSeparator(elements[i + 1]));
  const endsInType = elements.at(-1)?.kind === "types" && elements.every((_, i) => isGuarded(i));
  const givesResults = results.slots.every((_, i) =>
    types.some(({ kind, position }) => kind === "result-type" && position === i),
  );
  return {
    definition,
    parts,
    printedParts,
    ending,
    sameType,
    canBeParsed: endsInType && (sameType || givesResults),
  };
}

const plainForms = new Map<OpDefinition, PlainForm | null>();

export function plainFormOf(definition: OpDefinition): PlainForm | null {
  let form = plainForms.get(definition);
  if (form === undefined) {
    const format = formatOf(definition);
    form = (format && plainFormIn(format)) ?? null;
    plainForms.set(definition, form);
  }
  return form;
}

/** What follows the name of a plain op. */
export function plainText(
  { printedParts, ending }: PlainForm,
  { operands, results }: Operation,
  printer: OpPrinter,
): string {
  let text = "";
  for (let i = 0; i < printedParts.length; i++) {
    const { kind, position, printed } = printedParts[i];
    const value = (kind === "result-type" ? results : operands)[position];
    text += printed + (kind === "operand" ? printer.value(value) : value.type.text);
  }
  return text + ending;
}

/**
 * Reads what follows the name of a plain op. Gives undefined, with the parser somewhere in the op, if the text has
 * more or is wrong; the format then says what it means.
 */
export function parsePlain(
  parser: OperationParser,
  { definition, parts, sameType }: PlainForm,
  location: Location,
  makeResult: (type: Type, position: number) => Value,
): Operation | undefined {
  const { layout } = definition;
  const operands = blankList<Value>(layout.operands.singles);
  const results = blankList<Type | Value>(layout.results.singles);
  let type: Type | undefined;
  for (let i = 0; i < parts.length; i++) {
    const { kind, position, word } = parts[i];
    if (kind === "word") {
      if (word !== "" && !parser.accept(word)) return undefined;
    } else if (kind === "operand") {
      if (!parser.peek("%")) return undefined;
      operands[position] = parser.operand();
    } else {
      type = parser.type();
      if (kind === "result-type") results[position] = type;
      else if (operands[position]?.type !== type) return undefined;
    }
  }
  if (sameType) for (let i = 0; i < operands.length; i++) if (operands[i].type !== type) return undefined;
  for (let i = 0; i < results.length; i++) results[i] = makeResult((results[i] ?? type) as Type, i);
  return new Operation(definition, location, operands, results as Value[], layout.presets);
}
