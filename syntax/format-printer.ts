import {
  type Block,
  type BlockLabel,
  type FieldValues,
  type Operation,
  type OpPrinter,
  Region,
  resultTypesText,
  type Type,
  type Value,
} from "../ir/index.ts";
import {
  type Element,
  type Format,
  type Literal,
  literal,
  Spacer,
  type TypeSource,
  type Variable,
  valuesIn,
} from "./format.ts";

/** One op's text. */
class FormatWriter {
  readonly #view: FieldValues;
  readonly #spacer = new Spacer();

  constructor(
    private readonly printer: OpPrinter,
    private readonly format: Format,
    private readonly op: Operation,
  ) {
    this.#view = op.definition.layout.decode(op);
  }

  #literal(element: Literal): void {
    this.printer.write(this.#spacer.literal(element));
  }

  #space(): void {
    this.printer.write(this.#spacer.beforeItem());
  }

  #item(text: string): void {
    if (text === "") return;
    this.#space();
    this.printer.write(text);
  }

  #types({ slots }: TypeSource): Type[] {
    const types: Type[] = [];
    for (const slot of slots)
      if (slot.arity === "single") types.push((this.#view[slot.name] as Value).type);
      else for (const value of valuesIn<Value>(slot, this.#view[slot.name])) types.push(value.type);
    return types;
  }

  write(element: Element): void {
    switch (element.kind) {
      case "literal":
        this.#literal(element);
        return;
      case "types":
        this.#item(typeListText(this.#types(element.source)));
        return;
      case "functional-type":
        this.#item(
          `(${typeListText(this.#types(element.inputs))}) -> ${resultTypesText(this.#types(element.results))}`,
        );
        return;
      case "attr-dict": {
        if (this.op.attributes === this.format.definition.layout.presets) {
          this.printer.attributeDictionary();
          return;
        }
        const stated = this.format.unplaced.filter(({ name, preset }) => this.op.attributes[name] !== preset);
        this.printer.attributeDictionary({
          keyword: element.keyword,
          include: stated.map(({ name }) => name),
        });
        return;
      }
      case "group":
        if (this.#isPresent(element.anchor)) for (const member of element.elements) this.write(member);
        return;
      case "clauses":
        for (const clause of element.clauses) this.write(clause);
        return;
      default:
        this.#variable(element, this.#view[element.name]);
    }
  }

  #isPresent(anchor: Element): boolean {
    if (anchor.kind === "types") return this.#types(anchor.source).length > 0;
    if (anchor.kind === "group") return this.#isPresent(anchor.anchor);
    if (anchor.kind === "attribute") {
      const stored = this.op.attributes[anchor.name];
      return stored !== undefined && stored !== anchor.slot.preset;
    }
    if (!("name" in anchor)) return true;
    const field = this.#view[anchor.name];
    if (field instanceof Region) return field.blocks.length > 0;
    return Array.isArray(field) ? field.length > 0 : field !== undefined && field !== false;
  }

  #variable(variable: Variable, field: unknown): void {
    const { printer } = this;
    if (field === undefined) return;
    switch (variable.kind) {
      case "flag":
        if (field && !variable.silent) this.#item(variable.name);
        return;
      case "operand": {
        const { slot } = variable;
        if (slot.arity === "composite") this.#item(slot.codec.print(field, printer));
        else
          this.#item(
            slot.arity === "variadic" ? printer.values(field as Value[]) : printer.value(field as Value),
          );
        return;
      }
      case "attribute": {
        const { codec } = variable.slot.spec;
        this.#item(codec.print?.(field) ?? codec.encode(field)?.text ?? "");
        return;
      }
      case "successor": {
        const labels = variable.many ? (field as BlockLabel[]) : [field as BlockLabel];
        this.#item(labels.map((label) => printer.successor(label)).join(", "));
        return;
      }
      case "region":
        for (const [i, region] of (variable.spec === "blocks"
          ? (field as Block[])
          : [field as Block | Region]
        ).entries()) {
          if (i > 0) this.#literal(literal(","));
          this.#space();
          printer.region(region, { entryArguments: true });
        }
    }
  }
}

function typeListText(types: readonly Type[]): string {
  return types.length === 1 ? types[0].text : types.join(", ");
}

export function printWithFormat(printer: OpPrinter, format: Format, op: Operation): void {
  const writer = new FormatWriter(printer, format, op);
  for (const element of format.elements) writer.write(element);
}
