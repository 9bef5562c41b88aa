/** Reads tokens on demand, with no token objects. `position` always rests on the start of the next one. */
import { DiagnosticError, didYouMean, type FileLocation, type Location } from "../ir/index.ts";
import { MAX_NESTING } from "./limits.ts";
import { endOfBrackets, endOfString, unescapeString } from "./strings.ts";

const [TAB, NEWLINE, RETURN, SPACE, MINUS, SLASH, GREATER] = Array.from("\t\n\r -/>", (c) => c.charCodeAt(0));

const STARTS_KEYWORD = 1;
const IN_KEYWORD = 2;
const IN_NAME = 4;
const DIGIT = 8;

const CLASSES = Uint8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code);
  if (/[A-Za-z_]/.test(character)) return STARTS_KEYWORD | IN_KEYWORD | IN_NAME;
  if (/\d/.test(character)) return DIGIT | IN_KEYWORD | IN_NAME;
  if (/[$.]/.test(character)) return IN_KEYWORD | IN_NAME;
  return character === "-" ? IN_NAME : 0;
});

const NUMBER = /0x[\da-fA-F]+|\d+(?:\.\d*(?:[eE][-+]?\d+)?)?/y;
const ANY_TOKEN = /[%^#!@]?[\w$.]{1,40}|->|./suy;

export interface Bookmark {
  readonly position: number;
  readonly line: number;
  readonly lineStart: number;
}

export class Scanner {
  position = 0;
  #line: number;
  #lineStart = 0;
  /** Where the previous token ended. */
  protected previousEnd = 0;
  protected depth = 0;

  constructor(
    readonly text: string,
    readonly file: string,
    firstLine: number,
  ) {
    this.#line = firstLine;
    if (text.startsWith("\uFEFF")) this.#lineStart = 1;
    this.advanceTo(this.#lineStart);
  }

  /** Moves to `end`, on the same line, and on past blanks and comments. */
  advanceTo(end: number): void {
    const { text } = this;
    let at = end;
    this.previousEnd = end;
    while (at < text.length) {
      const code = text.charCodeAt(at);
      if (code === SPACE || code === TAB) at++;
      else if (code === NEWLINE || code === RETURN) {
        at += code === RETURN && text.charCodeAt(at + 1) === NEWLINE ? 2 : 1;
        this.#line++;
        this.#lineStart = at;
      } else if (code === SLASH && text.charCodeAt(at + 1) === SLASH) {
        while (at < text.length && text.charCodeAt(at) !== NEWLINE && text.charCodeAt(at) !== RETURN) at++;
      } else break;
    }
    this.position = at;
  }

  /** Takes the text up to `end`, which may span lines. */
  takeRaw(end: number): string {
    const raw = this.text.slice(this.position, end);
    for (let at = raw.indexOf("\n"); at >= 0; at = raw.indexOf("\n", at + 1)) {
      this.#line++;
      this.#lineStart = this.position + at + 1;
    }
    this.advanceTo(end);
    return raw.replaceAll("\r\n", "\n");
  }

  bookmark(): Bookmark {
    return { position: this.position, line: this.#line, lineStart: this.#lineStart };
  }

  jumpTo({ position, line, lineStart }: Bookmark): void {
    this.#line = line;
    this.#lineStart = lineStart;
    this.advanceTo(position);
  }

  location(): FileLocation {
    return { kind: "file", file: this.file, line: this.#line, column: this.position - this.#lineStart + 1 };
  }

  /** Of an earlier position. */
  locationOf(position: number): FileLocation {
    const { text } = this;
    const breaks = text.slice(position, this.position).match(/\r\n?|\n/g)?.length ?? 0;
    let lineStart = breaks === 0 ? this.#lineStart : position;
    while (breaks > 0 && lineStart > 0 && !"\r\n\uFEFF".includes(text[lineStart - 1])) lineStart--;
    return { kind: "file", file: this.file, line: this.#line - breaks, column: position - lineStart + 1 };
  }

  fail(message: string, location: Location = this.location()): never {
    throw new DiagnosticError(location, message);
  }

  /** When the offending token opens a later line, the mistake is likelier at the end of the last one. */
  failExpected(expected: string): never {
    const message = `expected ${expected}, but found ${this.#describeToken()}`;
    if (!this.atLineStart() || this.previousEnd <= 1) this.fail(message);
    this.fail(message, this.locationOf(this.previousEnd));
  }

  #describeToken(): string {
    const token = this.matchHere(ANY_TOKEN);
    if (token === undefined) return "the end of the input";
    if (/^[ -~]/.test(token)) return `'${token}'`;
    const name = `U+${(token.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
    const undecoded = token === "\0" || token === "\uFFFD";
    return `the character ${name}${undecoded ? " (the input must be UTF-8 text)" : ""}`;
  }

  checkDepth(depth: number): void {
    if (depth > MAX_NESTING) this.fail(`nesting is deeper than the limit of ${MAX_NESTING} levels`);
  }

  /** Every recursive rule below an op brackets itself with `enter` and `leave`. */
  enter(): void {
    this.checkDepth(++this.depth);
  }

  leave(): void {
    this.depth--;
  }

  atEnd(): boolean {
    return this.position >= this.text.length;
  }

  atLineStart(): boolean {
    return this.previousEnd < this.#lineStart;
  }

  /** Whether the next token follows the last with no blank between. */
  adjoins(): boolean {
    return this.previousEnd === this.position;
  }

  /** `pattern` is sticky. Nothing is consumed. */
  matchHere(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.position;
    return pattern.test(this.text) ? this.text.slice(this.position, pattern.lastIndex) : undefined;
  }

  #hasClass(at: number, mask: number): boolean {
    if (at >= this.text.length) return false;
    const code = this.text.charCodeAt(at);
    return code < 128 && (CLASSES[code] & mask) !== 0;
  }

  #endOfRun(from: number, mask: number): number {
    const { text } = this;
    let end = from;
    // The hottest loop of the parser, so it does not call #hasClass.
    for (; end < text.length; end++) {
      const code = text.charCodeAt(end);
      if (code >= 128 || (CLASSES[code] & mask) === 0) break;
    }
    return end;
  }

  #take(start: number, end: number): string {
    const token = this.text.slice(start, end);
    this.advanceTo(end);
    return token;
  }

  peek(token: string): boolean {
    const { text, position } = this;
    const first = token.charCodeAt(0);
    if (position >= text.length || text.charCodeAt(position) !== first) return false;
    if (token.length > 1 && !text.startsWith(token, position)) return false;
    return !(CLASSES[first] & STARTS_KEYWORD && this.#hasClass(position + token.length, IN_KEYWORD));
  }

  accept(token: string): boolean {
    if (!this.peek(token)) return false;
    this.advanceTo(this.position + token.length);
    return true;
  }

  expect(token: string): void {
    if (!this.accept(token)) this.failExpected(`'${token}'`);
  }

  atKeyword(): boolean {
    return this.#hasClass(this.position, STARTS_KEYWORD);
  }

  /** The keyword that comes next, or the empty string. */
  peekKeyword(): string {
    return this.atKeyword() ? this.text.slice(this.position, this.#endOfRun(this.position, IN_KEYWORD)) : "";
  }

  keyword(): string {
    if (!this.atKeyword()) this.failExpected("a keyword");
    return this.#take(this.position, this.#endOfRun(this.position, IN_KEYWORD));
  }

  oneOf<const K extends string>(keywords: readonly K[]): K {
    const start = this.location();
    const bare = keywords.find((keyword) => this.peek(keyword) && !this.#continuesKeyword(keyword));
    if (bare !== undefined && this.accept(bare)) return bare;
    const expected = `one of ${keywords.join(", ")}`;
    if (!this.atString() && !this.atKeyword()) this.failExpected(expected);
    const word = this.atString() ? this.string() : this.keyword();
    const quoted = keywords.find((keyword) => keyword === word);
    return (
      quoted ?? this.fail(`expected ${expected}, but found '${word}'${didYouMean(word, keywords)}`, start)
    );
  }

  #continuesKeyword(keyword: string): boolean {
    return this.#hasClass(this.position + keyword.length, IN_KEYWORD);
  }

  /** The name after a `%`, `^`, `#` or `!`, which the caller has seen. */
  prefixedName(): string {
    const start = this.position + 1;
    const end = this.#endOfRun(start, this.#hasClass(start, DIGIT) ? DIGIT : IN_NAME);
    if (end === start) this.fail(`expected a name after '${this.text[this.position]}'`);
    // `!alias->` is a name and an arrow.
    const beforeArrow = this.text.charCodeAt(end - 1) === MINUS && this.text.charCodeAt(end) === GREATER;
    return this.#take(start, beforeArrow ? end - 1 : end);
  }

  atDigit(): boolean {
    return this.#hasClass(this.position, DIGIT);
  }

  atInteger(): boolean {
    return this.atDigit() || (this.peek("-") && this.#hasClass(this.position + 1, DIGIT));
  }

  /** An integer or float literal as written, with its sign. */
  numberLiteral(): string {
    const sign = this.accept("-") ? "-" : "";
    const literal = this.matchHere(NUMBER) ?? this.failExpected("a number");
    this.advanceTo(this.position + literal.length);
    return sign + literal;
  }

  bigInteger(): bigint {
    if (!this.atInteger()) this.failExpected("an integer");
    const start = this.location();
    const literal = this.numberLiteral();
    return literal.includes(".")
      ? this.fail(`expected an integer, but found ${literal}`, start)
      : integerOf(literal);
  }

  integer(): number {
    const start = this.location();
    return this.#safe(this.bigInteger(), start);
  }

  /** Digits alone, as in a shape, where `0x4` is not hexadecimal. */
  decimal(): number {
    const start = this.location();
    if (!this.atDigit()) this.failExpected("an integer");
    return this.#safe(BigInt(this.#take(this.position, this.#endOfRun(this.position, DIGIT))), start);
  }

  #safe(value: bigint, start: Location): number {
    const number = Number(value);
    return Math.abs(number) < Number.MAX_SAFE_INTEGER
      ? number
      : this.fail(`${value} is too large here`, start);
  }

  atString(): boolean {
    return this.peek('"');
  }

  string(): string {
    if (!this.atString()) this.failExpected("a string");
    const end = endOfString(this.text, this.position) ?? this.fail("expected '\"' to end the string literal");
    const value = unescapeString(this.text.slice(this.position + 1, end - 1));
    if (value === undefined) this.fail("unknown escape in string literal");
    this.advanceTo(end);
    return value;
  }

  atSymbol(): boolean {
    return this.peek("@");
  }

  symbol(): string {
    if (!this.accept("@")) this.failExpected("an @name");
    if (!this.adjoins()) this.fail("expected a name after '@'");
    return this.atString() ? this.string() : this.keyword();
  }

  /** The raw text from a `<` to its partner. */
  bracketedText(): string {
    if (!this.peek("<")) this.failExpected("'<'");
    const end = endOfBrackets(this.text, this.position);
    return this.takeRaw(
      end ?? this.fail("this '<' has no partner, or the brackets inside it do not balance"),
    );
  }

  commaSeparated<T>(element: () => T): T[] {
    const elements = [element()];
    while (this.accept(",")) elements.push(element());
    return elements;
  }

  list<T>(open: string, close: string, element: () => T): T[] {
    this.expect(open);
    if (this.accept(close)) return [];
    const elements = this.commaSeparated(element);
    if (!this.accept(close)) this.failExpected(`',' or '${close}'`);
    return elements;
  }
}

export function integerOf(literal: string): bigint {
  return literal[0] === "-" ? -BigInt(literal.slice(1)) : BigInt(literal);
}
