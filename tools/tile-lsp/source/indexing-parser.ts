/** The parser, made to note where each name is written and what it stands for. */
import {
  type Location,
  type OpDefinition,
  type Operation,
  type Region,
  SymbolTable,
  type Value,
} from "../../../ir/index.ts";
import type { ParseOptions } from "../../../syntax/index.ts";
import { keyOf } from "../../../syntax/op-parser.ts";
import { parseFile } from "../../../syntax/parser.ts";
import { type Name, type Sigil, SourceIndex, type Span, type WrittenOp } from "./names.ts";
import { knownType, TolerantParser } from "./tolerant-parser.ts";

/** A region, or the whole text. */
interface Scope {
  readonly span: Span;
  /** Its blocks, and if it has them, its symbols and aliases, each with its sigil. */
  readonly names: Map<string, Name>;
}

interface OpenOp {
  readonly written: WrittenOp;
  /** The `%names` that it has written but not yet defined. A result and an argument may share one. */
  readonly undefinedNames: Map<string, Span[]>;
  symbol: Name | undefined;
}

/** A use can come before its definition, so uses are looked up at the end. */
interface Use extends Span {
  readonly value: Value;
  readonly member: number | undefined;
}

interface SymbolUse extends Span {
  readonly text: string;
  readonly quoted: boolean;
  /** What it is looked up in: a symbol table, or the symbol before its `::`. */
  readonly within: Scope | SymbolUse;
}

const SKIPPED_NAME = /\/\/.*|"(?:[^"\\\n]|\\.)*"|([%^@!#])([\w$.-]+)(?:#(\d+))?/g;
const SYMBOL_NAME_KEY = /\bsym_name\s*=\s*$/;

export class IndexingParser extends TolerantParser {
  readonly index = new SourceIndex();
  readonly #file: Scope;
  #scope: Scope;
  #symbolTable: Scope;
  #open: OpenOp | undefined;
  /** The latest keyword or string, which may turn out to be an op's name. */
  #word: Span = { start: 0, end: 0 };
  #inOperand = false;
  readonly #valueNames = new Map<Value, Name>();
  readonly #uses = new Map<number, Use>();
  readonly #symbolUses: SymbolUse[] = [];
  readonly #nestedTables = new Map<Name, Scope>();

  constructor(text: string, options: ParseOptions) {
    super(text, options);
    this.#file = this.#scope = this.#symbolTable = { span: { start: 0, end: text.length }, names: new Map() };
  }

  /** The module is whole only if there are no `errors`. */
  parse(): Operation {
    const module = parseFile(this, (parse) => this.topLevel(parse));
    for (const { value, ...use } of this.#uses.values()) {
      const name = this.#valueNames.get(value);
      if (name) this.index.mention({ ...use, name });
    }
    const found = new Map<Scope | SymbolUse, Name>();
    for (const use of this.#symbolUses) {
      const { start, end, text, quoted, within } = use;
      const outer = found.get(within);
      const table = "names" in within ? within : outer && this.#nestedTables.get(outer);
      if (table)
        found.set(use, this.index.mention({ start, end, quoted, name: this.#named("@", text, table) }).name);
    }
    for (const [text, type] of this.typeAliases) this.#named("!", text, this.#file).types.push(type);
    return module;
  }

  #named(sigil: Sigil, text: string, { span, names }: Scope): Name {
    const name = names.get(sigil + text) ?? this.index.addName(sigil, text, span);
    names.set(sigil + text, name);
    return name;
  }

  override operation(): Operation {
    const outer = this.#open;
    const span = { start: this.position, end: this.text.length };
    const written = { span, name: undefined, definition: undefined, parent: outer?.written };
    this.index.ops.push(written);
    this.#open = { written, undefinedNames: new Map(), symbol: undefined };
    try {
      return super.operation();
    } finally {
      span.end = this.previousEnd;
      this.#open = outer;
    }
  }

  override beginOp(definition: OpDefinition): void {
    super.beginOp(definition);
    if (this.#open) Object.assign(this.#open.written, { definition, name: this.#word });
  }

  override region(entryArguments?: readonly Value[]): Region {
    const [outer, outerTable, owner] = [this.#scope, this.#symbolTable, this.#open];
    const scope = { span: { start: this.position, end: this.text.length }, names: new Map() };
    this.#scope = scope;
    if (owner?.written.definition?.traits.has(SymbolTable)) {
      this.#symbolTable = scope;
      if (owner.symbol) this.#nestedTables.set(owner.symbol, scope);
    }
    try {
      return super.region(entryArguments);
    } finally {
      scope.span.end =
        this.atEnd() && this.text[this.previousEnd - 1] !== "}" ? this.position : this.previousEnd;
      [this.#scope, this.#symbolTable] = [outer, outerTable];
    }
  }

  override keyword(): string {
    const start = this.position;
    const word = super.keyword();
    this.#word = { start, end: start + word.length };
    return word;
  }

  override string(): string {
    const start = this.position;
    const text = super.string();
    this.#word = { start, end: this.previousEnd };
    if (SYMBOL_NAME_KEY.test(this.text.slice(Math.max(0, start - 32), start))) this.#defineSymbol(text);
    return text;
  }

  override symbol(): string {
    const isNested = this.text.endsWith("::", this.previousEnd);
    const text = super.symbol();
    const open = this.#open;
    if (!open?.symbol && open?.written.definition?.layout.properties.has("sym_name"))
      this.#defineSymbol(text);
    else {
      const within = (isNested && this.#symbolUses.at(-1)) || this.#symbolTable;
      this.#symbolUses.push({ ...this.#word, text, quoted: this.text[this.#word.start] === '"', within });
    }
    return text;
  }

  #defineSymbol(text: string): void {
    if (!this.#open) return;
    const name = this.#named("@", text, this.#symbolTable);
    const mention = this.index.mention({ ...this.#word, name, quoted: this.text[this.#word.start] === '"' });
    name.definition ??= mention;
    name.owner ??= this.#open.written;
    this.#open.symbol = name;
  }

  override prefixedName(): string {
    const [sigil, start] = [this.text[this.position], this.position + 1];
    const text = super.prefixedName();
    const span = { start, end: start + text.length };
    if (sigil === "%") {
      const names = this.#inOperand ? undefined : this.#open?.undefinedNames;
      names?.set(text, [...(names.get(text) ?? []), span]);
    } else if (sigil === "^") {
      // A label stands where an op could, and a successor inside an op of its own region.
      const isLabel = (this.#open?.written.span.start ?? 0) < this.#scope.span.start;
      this.#mention(sigil, text, span, this.#scope, isLabel);
    } else if (sigil === "!" || sigil === "#") {
      if (text.includes(".") || this.text[span.end] === "<")
        this.index.dialectSymbols.push({ ...span, sigil, text });
      else this.#mention(sigil, text, span, this.#file, !this.#open && this.peek("="));
    }
    return text;
  }

  #mention(sigil: Sigil, text: string, span: Span, scope: Scope, defines: boolean): void {
    const name = this.#named(sigil, text, scope);
    const mention = this.index.mention({ ...span, name });
    if (defines) name.definition ??= mention;
  }

  override operand(): Value {
    const start = this.position + 1;
    this.#inOperand = true;
    try {
      const value = super.operand();
      const [text, member] = this.text.slice(start, this.previousEnd).split("#");
      this.#uses.set(start, {
        start,
        end: start + text.length,
        value,
        member: member ? Number(member) : undefined,
      });
      return value;
    } finally {
      this.#inOperand = false;
    }
  }

  protected override define(key: string, value: Value, at: Location): void {
    super.define(key, value, at);
    const [text, member] = key.split("#");
    const first = member ? this.scopes.lookup(text) : undefined;
    const name = (first && this.#valueNames.get(first)) ?? this.#defineValue(text);
    name.types.push(knownType(value));
    this.#valueNames.set(value, name);
  }

  #defineValue(text: string): Name {
    const name = this.index.addName("%", text, this.#scope.span, this.previousEnd);
    const span = this.#open?.undefinedNames.get(text)?.pop();
    name.owner = this.#open?.written;
    if (span) {
      name.definition = this.index.mention({ ...span, name });
      // An unfinished op may have taken this name for its operand.
      this.#uses.delete(span.start);
    }
    return name;
  }

  /** So that a rename also reaches the lines that do not parse. */
  protected override skipped(start: number, end: number): void {
    for (const { 1: sigil, 2: text, 3: member, index } of this.text
      .slice(start, end)
      .matchAll(SKIPPED_NAME)) {
      const span = { start: start + index + 1, end: start + index + 1 + (text?.length ?? 0) };
      if (!sigil || this.index.mentions.has(span.start) || this.#uses.has(span.start)) continue;
      const value = sigil === "%" && this.scopes.lookup(keyOf(`${text}#${member ?? 0}`));
      const name = (sigil === "^" ? this.#scope : this.#file).names.get(sigil + text);
      if (value) this.#uses.set(span.start, { ...span, value, member: member ? Number(member) : undefined });
      else if (sigil === "@")
        this.#symbolUses.push({ ...span, text, quoted: false, within: this.#symbolTable });
      else if (name) this.index.mention({ ...span, name });
    }
  }
}
