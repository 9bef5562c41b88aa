/** The text after a directive's colon: literal text, `{{regex}}`, `[[variables]]` and `[[#numbers]]`. */
import {
  formatNumber,
  type NumericBlock,
  type NumericDeclarations,
  parseNumericBlock,
  readNumber,
  wildcardOf,
} from "./numeric.ts";
import { escapeRegex, leftmostLongest, translatePosixRegex } from "./posix-regex.ts";
import { PatternSyntaxError, SubstitutionError } from "./source.ts";

export type Piece =
  | { readonly kind: "text"; readonly text: string }
  | { readonly kind: "regex"; readonly source: string; readonly defines?: string }
  | { readonly kind: "use"; readonly name: string }
  | ({ readonly kind: "number" } & NumericBlock);

export interface Variables {
  readonly strings: Map<string, string>;
  readonly numbers: Map<string, bigint>;
}

export interface Declarations {
  readonly strings: Set<string>;
  readonly numbers: NumericDeclarations;
}

export interface Span {
  readonly start: number;
  readonly end: number;
}

/** The offset of the `]]` that ends a block, skipping the brackets of a regex inside it. */
function endOfBlock(text: string): number {
  let depth = 0;
  for (let at = 2; at < text.length; at++) {
    if (depth === 0 && text.startsWith("]]", at)) return at;
    if (text[at] === "\\") at++;
    else if (text[at] === "[") depth++;
    else if (text[at] === "]" && depth-- === 0) break;
  }
  throw new PatternSyntaxError("'[[' has no matching ']]'");
}

function parseBlock(body: string, line: number, declared: Declarations): Piece {
  if (body.startsWith("#") || /^@LINE(?:[+-]\d+)?$/.test(body)) {
    const block = parseNumericBlock(body.replace(/^#/, ""), line, declared.numbers);
    if (block.defines && declared.strings.has(block.defines)) {
      throw new PatternSyntaxError(`string variable with name '${block.defines}' already exists`);
    }
    return { kind: "number", ...block };
  }
  const [, name, regex] = /^(\$?[A-Za-z_]\w*)(?::(.*))?$/.exec(body) ?? [];
  if (!name) throw new PatternSyntaxError(`invalid variable name in '[[${body}]]'`);
  if (regex === undefined) return { kind: "use", name };
  if (declared.numbers.has(name)) {
    throw new PatternSyntaxError(`numeric variable with name '${name}' already exists`);
  }
  declared.strings.add(name);
  return { kind: "regex", source: regex && translatePosixRegex(regex), defines: name };
}

export function parsePattern(text: string, line: number, declared: Declarations): Piece[] {
  const pieces: Piece[] = [];
  for (let rest = text; rest; ) {
    const start = rest.search(/\{\{|\[\[(?!\[)/);
    if (start !== 0) {
      pieces.push({ kind: "text", text: start < 0 ? rest : rest.slice(0, start) });
      rest = start < 0 ? "" : rest.slice(start);
      continue;
    }
    const isRegex = rest.startsWith("{{");
    const end = isRegex ? rest.indexOf("}}") : endOfBlock(rest);
    if (end < 0) throw new PatternSyntaxError("found start of regex string with no end '}}'");
    const body = rest.slice(2, end);
    pieces.push(
      isRegex ? { kind: "regex", source: translatePosixRegex(body) } : parseBlock(body, line, declared),
    );
    rest = rest.slice(end + 2);
  }
  return pieces;
}

/** What a piece stands for, if it is known before the match. */
export function knownText(piece: Piece, variables: Variables): string | undefined {
  switch (piece.kind) {
    case "text":
      return piece.text;
    case "use":
      return variables.strings.get(piece.name);
    case "number":
      return piece.expression && formatNumber(piece.expression(variables.numbers), piece.format);
    case "regex":
      return undefined;
  }
}

function regexSource(pieces: readonly Piece[], variables: Variables): string {
  const definedHere = new Map<string, number>();
  const sources = pieces.map((piece, index) => {
    if (piece.kind === "use" && definedHere.has(piece.name)) return `\\k<p${definedHere.get(piece.name)}>`;
    if (piece.kind === "regex") {
      if (piece.defines) definedHere.set(piece.defines, index);
      return piece.source;
    }
    const text = knownText(piece, variables);
    if (text !== undefined) return escapeRegex(text);
    if (piece.kind === "number") return wildcardOf(piece.format);
    throw new SubstitutionError(`undefined variable: ${piece.kind === "use" ? piece.name : ""}`);
  });
  return sources.map((source, index) => `(?<p${index}>${source})`).join("");
}

/** Finds the pattern in `text` and records the variables that it defines. */
export function matchPattern(
  pieces: readonly Piece[],
  text: string,
  variables: Variables,
  ignoreCase: boolean,
): Span | undefined {
  const match = leftmostLongest(regexSource(pieces, variables), ignoreCase ? "mi" : "m", text);
  if (!match) return undefined;
  pieces.forEach((piece, index) => {
    const captured = match.groups?.[`p${index}`] ?? "";
    if (piece.kind === "regex" && piece.defines) variables.strings.set(piece.defines, captured);
    if (piece.kind === "number" && piece.defines) {
      variables.numbers.set(piece.defines, readNumber(captured, piece.format));
    }
  });
  return { start: match.index, end: match.index + match[0].length };
}
