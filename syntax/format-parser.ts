import {
  type AttributeSlot,
  counted,
  type FieldValues,
  type Type,
  type Value,
  type ValueSlot,
} from "../ir/index.ts";
import { type Element, type Format, type TypeSource, type Variable, valuesIn } from "./format.ts";
import type { OperationParser } from "./op-parser.ts";

/** One op's parse. */
class FormatReader {
  readonly fields: FieldValues = {};
  /** Operand types wait for the end, since a format may put them before their operands. */
  #operandTypes: [TypeSource, Type[]][] | undefined;
  #anyType: Type | undefined;

  constructor(private readonly parser: OperationParser) {}

  read(element: Element): void {
    const { parser } = this;
    switch (element.kind) {
      case "literal":
        if (!isSpacing(element)) parser.expect(element.text);
        return;
      case "attr-dict":
        parser.attributeDictionary(element);
        return;
      case "types":
        this.#record(element.source, this.#types(element.source));
        return;
      case "functional-type":
        this.#record(
          element.inputs,
          parser.list("(", ")", () => parser.type()),
        );
        parser.expect("->");
        this.#record(element.results, parser.resultTypes());
        return;
      case "group":
        if (this.#at(element)) for (const member of element.elements) this.read(member);
        return;
      case "clauses":
        this.#clauses(element.clauses);
        return;
      default:
        this.fields[element.name] = this.#variable(element);
    }
  }

  #clauses(clauses: readonly Element[]): void {
    for (let i = 0; i < clauses.length; i++) {
      if (!this.#at(clauses[i])) continue;
      this.read(clauses[i]);
      this.#clauses(clauses.toSpliced(i, 1));
      return;
    }
  }

  /** Whether the text goes on with `element`. */
  #at(element: Element): boolean {
    const { parser } = this;
    switch (element.kind) {
      case "literal":
        return parser.peek(element.text);
      case "flag":
        return parser.peek(element.name);
      case "operand":
        if (element.slot.arity !== "composite") return parser.atOperand();
        return element.slot.codec.at?.(parser) ?? (parser.atOperand() || parser.atInteger());
      case "attribute":
        return element.slot.spec.codec.at?.(parser) ?? atAttribute(parser);
      case "region":
      case "attr-dict":
        return parser.peek("{");
      case "successor":
        return parser.peek("^");
      case "types":
      case "functional-type":
        return parser.atType();
      case "group":
        return this.#at(element.elements.find((member) => !isSpacing(member)) ?? element.anchor);
      case "clauses":
        return element.clauses.some((clause) => this.#at(clause));
    }
  }

  #variable(variable: Variable): unknown {
    const { parser } = this;
    switch (variable.kind) {
      case "flag":
        return variable.silent || parser.accept(variable.name);
      case "operand": {
        const { slot } = variable;
        if (slot.arity === "single") return parser.operand();
        if (slot.arity === "composite")
          return slot.omittable && !this.#at(variable) ? undefined : slot.codec.parse(parser);
        if (slot.arity === "variadic") return parser.operands();
        return parser.atOperand() ? parser.operand() : undefined;
      }
      case "attribute": {
        const { omittable, codec } = variable.slot.spec;
        return omittable && codec.at?.(parser) === false && !parser.peek("#")
          ? undefined
          : this.#attribute(variable.slot);
      }
      case "region":
        if (variable.spec === "region") return parser.region();
        if (variable.spec === "block") return parser.block();
        if (!parser.peek("{")) return undefined;
        return variable.spec === "blocks" ? parser.commaSeparated(() => parser.block()) : parser.block();
      case "successor":
        if (!variable.many) return parser.successor();
        return parser.peek("^") ? parser.commaSeparated(() => parser.successor()) : [];
    }
  }

  #attribute({ spec: { codec } }: AttributeSlot): unknown {
    const { parser } = this;
    if (codec.parse) return codec.parse(parser);
    const start = parser.position;
    const attribute = parser.attribute();
    return (
      codec.decode(attribute) ??
      parser.fail(`expected ${codec.summary}, but found ${attribute}`, parser.locationOf(start))
    );
  }

  #types({ side, slots }: TypeSource): Type[] {
    const { parser, fields } = this;
    if (slots.length === 1 && slots[0].arity === "single") return [parser.type()];
    const absent =
      side === "operands" && slots.every((slot) => valuesIn(slot, fields[slot.name]).length === 0);
    if ((absent || (side === "results" && parser.resultCount === 0)) && !parser.atType()) return [];
    if (slots.length === 1 && slots[0].arity === "optional") return [parser.type()];
    return parser.commaSeparated(() => parser.type());
  }

  #record(source: TypeSource, types: Type[]): void {
    this.#anyType ??= types[0];
    if (source.side === "operands") {
      this.#operandTypes ??= [];
      this.#operandTypes.push([source, types]);
      return;
    }
    const { slots } = source;
    if (slots.length === 1 && slots[0].arity === "single" && types.length === 1) {
      this.fields[slots[0].name] = types[0];
      return;
    }
    const singles = slots.filter((slot) => slot.arity === "single").length;
    const spare = types.length - singles;
    const varying = slots.find((slot) => slot.arity !== "single");
    if (spare < 0 || spare > (varying?.arity === "variadic" ? Infinity : varying ? 1 : 0)) {
      this.parser.fail(`expected ${counted(singles, "result type")}, but found ${types.length}`);
    }
    let next = 0;
    for (const slot of slots) {
      const count = slot.arity === "single" ? 1 : slot === varying ? spare : 0;
      const own = types.slice(next, next + count);
      this.fields[slot.name] = slot.arity === "variadic" ? own : own[0];
      next += count;
    }
  }

  /** Applies the types that were written, and those that go without saying. */
  finish({ definition, sameType }: Format): FieldValues {
    const { parser, fields } = this;
    const { operands, results } = definition.layout;
    for (const [{ slots }, types] of this.#operandTypes ?? []) {
      parser.expectTypes(
        slots.flatMap((slot) => valuesIn<Value>(slot, fields[slot.name])),
        types,
      );
    }
    const common = sameType ? this.#anyType : undefined;
    if (common) {
      for (const slot of operands.slots) {
        if (slot.arity === "single") parser.expectType(fields[slot.name] as Value, common);
        else for (const value of valuesIn<Value>(slot, fields[slot.name])) parser.expectType(value, common);
      }
    }
    for (const slot of results.slots) {
      if (slot.arity === "single") fields[slot.name] ??= common ?? exactType(slot);
    }
    return fields;
  }
}

function exactType(slot: ValueSlot): Type | undefined {
  return slot.arity === "composite" ? undefined : slot.constraint.exact;
}

function isSpacing(element: Element): boolean {
  return element.kind === "literal" && (element.text === "" || element.text === " ");
}

function atAttribute(parser: OperationParser): boolean {
  const openers = ["[", "#", "@", '"', "true", "false", "dense", "array", "unit"];
  return (
    !parser.atLineStart() &&
    (parser.atInteger() || parser.atType() || openers.some((token) => parser.peek(token)))
  );
}

export function parseWithFormat(parser: OperationParser, format: Format): FieldValues {
  const reader = new FormatReader(parser);
  for (const element of format.elements) reader.read(element);
  return reader.finish(format);
}
