import {
  type Attributes,
  Block,
  type BlockLabel,
  dictionaryText,
  hasGraphRegions,
  IsolatedFromAbove,
  NO_ATTRIBUTES,
  type Operation,
  type OpPrinter,
  type Region,
  type RegionOptions,
  StringAttr,
  typesOf,
  unknownLocation,
  type Value,
} from "../ir/index.ts";
import { introduceAliases } from "./aliases.ts";
import { formatOf } from "./format.ts";
import { printWithFormat } from "./format-printer.ts";
import { printGenericOp } from "./generic-syntax.ts";
import { locationText } from "./location-syntax.ts";
import { RESOURCES } from "./parser.ts";
import { plainFormOf, plainText } from "./plain-form.ts";
import { ValueNamer } from "./value-namer.ts";

export interface PrintOptions {
  /** Every op in generic syntax. This form can also show IR that does not verify. */
  readonly generic?: boolean;
  /** `loc(...)` after each op and block argument. */
  readonly locations?: boolean;
  /** Spell every attribute in full, with no aliases at the top. */
  readonly localScope?: boolean;
  /** Called for each op, with its line of the output, counted from 1. */
  onOperation?(op: Operation, line: number): void;
}

/** Lines are joined in batches, so that the pieces they were built from can be collected. */
const LINES_PER_CHUNK = 512;

class Printer implements OpPrinter {
  readonly #namer = new ValueNamer();
  readonly #chunks: string[] = [];
  #lines: string[] = [];
  #line = "";
  #indent = "";
  #labels = new Map<BlockLabel, string>();
  #defaultDialect = "builtin.";
  #wroteDictionary = false;

  constructor(
    private op: Operation,
    private readonly options: PrintOptions,
  ) {}

  write(text: string): void {
    this.#line += text;
  }

  newline(): void {
    if (this.#lines.push(this.#line) === LINES_PER_CHUNK) {
      this.#chunks.push(this.#lines.join("\n"));
      this.#lines = [];
    }
    this.#line = this.#indent;
  }

  finish(): string {
    return [...this.#chunks, ...this.#lines, this.#line, ""].join("\n");
  }

  value(value: Value): string {
    return this.#namer.nameOf(value);
  }

  values(values: readonly Value[]): string {
    let text = "";
    for (let i = 0; i < values.length; i++)
      text += i === 0 ? this.value(values[i]) : `, ${this.value(values[i])}`;
    return text;
  }

  typedValues(values: readonly Value[]): string {
    return values.length === 0 ? "" : `${this.values(values)} : ${typesOf(values).join(", ")}`;
  }

  argument(value: Value, attributes: Attributes = NO_ATTRIBUTES): string {
    const dictionary = Object.keys(attributes).length > 0 ? ` ${dictionaryText(attributes)}` : "";
    const location = this.options.locations ? ` ${locationText(value.location ?? unknownLocation)}` : "";
    return `${this.value(value)}: ${value.type.text}${dictionary}${location}`;
  }

  successor(label: BlockLabel): string {
    return this.#labels.get(label) ?? "^INVALIDBLOCK";
  }

  attributeDictionary(options?: { readonly keyword?: boolean; readonly include?: readonly string[] }): void {
    this.#wroteDictionary = true;
    const { attributes, definition } = this.op;
    const { properties, presets } = definition.layout;
    if (attributes === presets && !options?.include?.length) return;
    const names = Object.keys(attributes).filter(
      (name) => !properties.has(name) || options?.include?.includes(name),
    );
    if (names.length > 0)
      this.write(` ${options?.keyword ? "attributes " : ""}${dictionaryText(attributes, names)}`);
  }

  operation(op: Operation): void {
    this.options.onOperation?.(op, this.#chunks.length * LINES_PER_CHUNK + this.#lines.length + 1);
    if (op.results.length > 0) this.write(`${this.#namer.resultList(op)} = `);
    if (op.regions.length > 0 && op.hasTrait(IsolatedFromAbove))
      this.#namer.isolated(op, () => this.#body(op));
    else this.#body(op);
    if (this.options.locations) this.write(` ${locationText(op.location)}`);
  }

  #body(op: Operation): void {
    const { definition } = op;
    const { name, spec } = definition;
    this.op = op;
    if (op.regions.length > 0 && op.regions[0].blocks.length > 0)
      this.#namer.nameEntryArguments(op.regions[0].blocks[0]);
    const format = formatOf(definition);
    if (this.options.generic || !(format || spec.print)) {
      printGenericOp(this, op);
      return;
    }
    const prefix = this.#defaultDialect;
    this.write(
      prefix !== "" && name.startsWith(prefix) && !name.includes(".", prefix.length)
        ? name.slice(prefix.length)
        : name,
    );
    const plain = op.attributes === definition.layout.presets && plainFormOf(definition);
    if (plain) {
      this.write(plainText(plain, op, this));
      return;
    }
    this.#wroteDictionary = false;
    if (format) printWithFormat(this, format, op);
    else spec.print?.(definition.view(op), this);
    if (!this.#wroteDictionary) this.attributeDictionary();
  }

  region(region: Region | Block, options: RegionOptions = {}): void {
    const blocks = region instanceof Block ? [region] : region.blocks;
    const [owner, labels, dialect, indent, wrote] = [
      this.op,
      this.#labels,
      this.#defaultDialect,
      this.#indent,
      this.#wroteDictionary,
    ];
    const { defaultDialect, implicitTerminator } = owner.definition.spec;
    this.#labels = new Map(blocks.map(({ label }, i) => [label, `^bb${i}`]));
    this.#defaultDialect = defaultDialect ? `${defaultDialect}.` : "";
    if (blocks.length > 0) this.#namer.nameEntryArguments(blocks[0]);
    if (blocks.length > 1 || hasGraphRegions(owner.definition)) this.#nameAhead(blocks);
    const predecessors = predecessorsIn(blocks);

    this.write("{");
    blocks.forEach((block, i) => {
      const { operations } = block;
      const showsArguments = options.entryArguments && block.arguments.length > 0;
      this.#indent = indent;
      if (i > 0 || showsArguments || (options.emptyBlock && operations.length === 0)) {
        this.#header(block, i > 0 ? predecessorsText(predecessors.get(block.label)) : "");
      }
      const last = operations.at(-1);
      const hidden = !options.terminator && last && implicitTerminator?.is(last) && isBare(last);
      this.#indent = `${indent}  `;
      for (let at = 0; at < operations.length - (hidden ? 1 : 0); at++) {
        this.newline();
        this.operation(operations[at]);
      }
    });
    [this.op, this.#labels, this.#defaultDialect, this.#indent, this.#wroteDictionary] = [
      owner,
      labels,
      dialect,
      indent,
      wrote,
    ];
    this.newline();
    this.write("}");
    for (const block of blocks) this.#namer.release(block);
  }

  /** Where a use may come before its definition, no nested region may borrow the name in between. */
  #nameAhead(blocks: readonly Block[]): void {
    for (const block of blocks) {
      this.values(block.arguments);
      for (const op of block.operations) if (op.results.length > 0) this.#namer.resultList(op);
    }
  }

  #header(block: Block, comment: string): void {
    const args = block.arguments.map((value) => this.argument(value));
    this.newline();
    this.write(`${this.successor(block.label)}${args.length > 0 ? `(${args.join(", ")})` : ""}:${comment}`);
  }
}

function isBare(op: Operation): boolean {
  return op.operands.length === 0 && Object.keys(op.attributes).length === 0;
}

function predecessorsIn(blocks: readonly Block[]): Map<BlockLabel, string[]> {
  const predecessors = new Map<BlockLabel, string[]>(blocks.map(({ label }) => [label, []]));
  blocks.forEach((block, i) => {
    for (const label of block.operations.at(-1)?.successors ?? []) predecessors.get(label)?.push(`^bb${i}`);
  });
  return predecessors;
}

function predecessorsText(sources: readonly string[] = []): string {
  if (sources.length === 0) return "  // no predecessors";
  return sources.length === 1
    ? `  // pred: ${sources[0]}`
    : `  // ${sources.length} preds: ${sources.join(", ")}`;
}

/** The text of an op, ending in a newline. */
export function printOp(op: Operation, options: PrintOptions = {}): string {
  const resources = op.attributes[RESOURCES];
  const starts: [Operation, number][] = [];
  const onOperation =
    options.onOperation && ((started: Operation, line: number) => starts.push([started, line]));
  const printer = new Printer(op, { ...options, onOperation });
  printer.operation(op.withAttribute(RESOURCES, undefined));
  const full = printer.finish();
  const { definitions, body } = options.localScope ? { definitions: [], body: full } : introduceAliases(full);
  for (const [started, line] of starts) options.onOperation?.(started, line + definitions.length);
  return definitions.join("") + body + (StringAttr.is(resources) ? `\n${resources.value}\n` : "");
}
