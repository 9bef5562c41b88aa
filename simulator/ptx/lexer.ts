import { LIMITS } from "../limits.ts";
import { failAt, type Site, type SourceFile } from "./source.ts";

export type TokenKind = "directive" | "word" | "number" | "string" | "symbol" | "end";

const BLANK = /\s+|\/\/[^\n]*/y;
const PATTERNS: readonly (readonly [TokenKind, RegExp])[] = [
  ["word", /[A-Za-z_$%][\w$]*(?:(?:\.|::)[\w$]+){0,64}/y],
  ["symbol", /<<|>>|[,;:[\]{}()<>+\-*/|&^~!@=]/y],
  ["number", /0[xX][\da-fA-F]+U?|0[fFdD][\da-fA-F]+|0[bB][01]+U?|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?U?/y],
  ["directive", /\.[A-Za-z_]\w*(?:::\w+)?/y],
  ["string", /"(?:[^"\\\n]|\\.){0,65536}"/y],
];

/** A cursor over PTX text, one token at a time. */
export class Lexer {
  kind: TokenKind = "end";
  text = "";
  /** Whether the token lies between the comments that LLVM puts around inline assembly. */
  inInlineAsm = false;
  private start = 0;
  private end = 0;
  private depth = 0;
  readonly file: SourceFile;

  constructor(file: SourceFile) {
    this.file = file;
    this.next();
  }

  get site(): Site {
    return { file: this.file, offset: this.start };
  }

  /** Moves on, and returns the text of the token that it leaves. */
  next(): string {
    const left = this.text;
    const { text } = this.file;
    this.skipBlanks();
    this.kind = "end";
    this.text = "";
    if (this.start >= text.length) return left;
    for (const [kind, pattern] of PATTERNS) {
      pattern.lastIndex = this.start;
      if (!pattern.test(text)) continue;
      this.kind = kind;
      this.end = pattern.lastIndex;
      this.text = text.slice(this.start, this.end);
      return left;
    }
    return failAt(this.site, "syntax", `unexpected character ${JSON.stringify(text[this.start])}`);
  }

  private skipBlanks(): void {
    const { text } = this.file;
    for (this.start = this.end; ; this.start = this.end) {
      BLANK.lastIndex = this.start;
      if (BLANK.test(text)) {
        this.end = BLANK.lastIndex;
        if (text.startsWith("// begin inline asm", this.start)) this.inInlineAsm = true;
        else if (text.startsWith("// end inline asm", this.start)) this.inInlineAsm = false;
      } else if (text.startsWith("/*", this.start)) {
        this.end = text.indexOf("*/", this.start + 2) + 2;
        if (this.end === 1) failAt(this.site, "syntax", "this comment is never closed");
      } else return;
    }
  }

  at(kind: TokenKind): boolean {
    return this.kind === kind;
  }

  is(text: string): boolean {
    return this.text === text;
  }

  accept(text: string): boolean {
    if (this.text !== text) return false;
    this.next();
    return true;
  }

  expect(text: string): void {
    if (!this.accept(text)) this.expected(`'${text}'`);
  }

  take(kind: TokenKind, what: string): string {
    return this.kind === kind ? this.next() : this.expected(what);
  }

  expected(what: string): never {
    const found = this.kind === "end" ? "the end of the file" : `'${this.text.slice(0, 60)}'`;
    return failAt(this.site, "syntax", `expected ${what}, found ${found}`);
  }

  /** Items separated by commas, up to and including `close`. */
  list<T>(close: string, item: () => T): T[] {
    const items: T[] = [];
    if (this.accept(close)) return items;
    do items.push(item());
    while (this.accept(","));
    this.expect(close);
    return items;
  }

  nested<T>(parse: () => T): T {
    if (++this.depth > LIMITS.nesting) {
      failAt(this.site, "limit", `nesting is deeper than the limit of ${LIMITS.nesting}`);
    }
    const result = parse();
    this.depth--;
    return result;
  }
}
