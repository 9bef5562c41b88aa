/** What the names in a text stand for. All positions are offsets into that text. */
import type { OpDefinition, Type } from "../../../ir/index.ts";

export interface Span {
  readonly start: number;
  end: number;
}

export type Sigil = "%" | "^" | "@" | "!" | "#";

/** A value or result group, a block, a symbol or an alias. */
export interface Name {
  readonly sigil: Sigil;
  readonly text: string;
  /** Where the text may refer to it: from `visibleFrom` to the end of its region. */
  readonly region: Span;
  readonly visibleFrom: number;
  definition: Mention | undefined;
  /** The op that defines it, or whose region does. */
  owner: WrittenOp | undefined;
  /** One for each value of a result group, or a type alias's meaning. Unknown while its op is broken. */
  readonly types: (Type | undefined)[];
}

/** One spelling of a name. The span leaves out the sigil, and a result number. */
export interface Mention extends Span {
  readonly name: Name;
  /** The `1` of `%group#1`. */
  readonly member?: number;
  /** The span is a string literal. */
  readonly quoted?: boolean;
}

export interface WrittenOp {
  /** From its results to the last token. */
  readonly span: Span;
  name: Span | undefined;
  definition: OpDefinition | undefined;
  readonly parent: WrittenOp | undefined;
}

/** A dialect's type or attribute, such as `!tile.shared`. */
export interface DialectSymbol extends Span {
  readonly sigil: "!" | "#";
  readonly text: string;
}

export function contains({ start, end }: Span, offset: number): boolean {
  return start <= offset && offset <= end;
}

export function isVisibleAt({ visibleFrom, region }: Name, offset: number): boolean {
  return visibleFrom <= offset && offset <= region.end;
}

export class SourceIndex {
  readonly names: Name[] = [];
  /** By their start, since the parser reads some text twice. */
  readonly mentions = new Map<number, Mention>();
  readonly ops: WrittenOp[] = [];
  readonly dialectSymbols: DialectSymbol[] = [];

  addName(sigil: Sigil, text: string, region: Span, visibleFrom: number = region.start): Name {
    const name = { sigil, text, region, visibleFrom, definition: undefined, owner: undefined, types: [] };
    this.names.push(name);
    return name;
  }

  mention(mention: Mention): Mention {
    this.mentions.set(mention.start, mention);
    return mention;
  }

  /** The cursor may also rest on the sigil. */
  mentionAt(offset: number): Mention | undefined {
    return [...this.mentions.values()].find(({ start, end }) => start - 1 <= offset && offset <= end);
  }

  mentionsOf(name: Name): Mention[] {
    return [...this.mentions.values()].filter((it) => it.name === name).sort((a, b) => a.start - b.start);
  }

  /** The innermost op around an offset. */
  opAround(offset: number): WrittenOp | undefined {
    return this.ops.findLast(({ span }) => contains(span, offset));
  }
}
