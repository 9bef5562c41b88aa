/** Finds the directives of a check file. */
import { type Declarations, type Piece, parsePattern } from "./pattern.ts";
import { escapeRegex } from "./posix-regex.ts";
import { endOfLine, PatternSyntaxError, type Source } from "./source.ts";

const suffixes = ["NEXT", "SAME", "NOT", "DAG", "LABEL", "EMPTY"] as const;
export type DirectiveKind = "PLAIN" | (typeof suffixes)[number];

export interface Directive {
  readonly kind: DirectiveKind;
  /** As written, such as `CHECK-NEXT`. */
  readonly name: string;
  readonly count: number;
  readonly pieces: readonly Piece[];
  readonly source: Source;
  readonly offset: number;
}

export interface SyntaxOptions {
  readonly prefixes: readonly string[];
  readonly commentPrefixes: readonly string[];
  readonly matchFullLines: boolean;
  readonly strictWhitespace: boolean;
}

/** A check file that cannot be run. The message is complete, with its location. */
export class CheckFileError extends Error {}

export function located<T>(source: Source, offset: number, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof PatternSyntaxError)) throw error;
    throw new CheckFileError(source.describe(offset, "error", error.message));
  }
}

interface Head {
  readonly kind: DirectiveKind;
  readonly count: number;
  readonly literal: boolean;
  /** Characters from the end of the prefix through the colon. */
  readonly length: number;
}

const headSyntax = /^(?:([-_])([A-Z-]+?)(?:-(\d+))?)?(\{\s*LITERAL\s*(?:,\s*LITERAL\s*)*\})?:/;

/** Reads what follows a prefix; undefined if it is no directive. */
function parseHead(text: string): Head | undefined {
  const [head, separator, suffix, digits, literal] = headSyntax.exec(text) ?? [];
  const counted = suffix === "COUNT" && Number(digits) > 0;
  if (/^[-_]COUNT-/.test(text) && !counted)
    throw new PatternSyntaxError("invalid count in -COUNT specification");
  if (!head || (digits && !counted)) return undefined;
  if (suffix && /^(?:(?:DAG|NEXT|SAME|EMPTY)-NOT|NOT-(?:DAG|NEXT|SAME|EMPTY))$/.test(suffix)) {
    throw new PatternSyntaxError(`unsupported -NOT combination '${suffix}'`);
  }
  const kind = !suffix || counted ? "PLAIN" : suffixes.find((known) => known === suffix);
  if (!kind) return undefined;
  if (separator === "_") throw new PatternSyntaxError(`misspelled directive: write '-${suffix}'`);
  return { kind, count: counted ? Number(digits) : 1, literal: literal !== undefined, length: head.length };
}

/** A label may capture a number, but nothing else about it may depend on the order of matching. */
function isVariable(piece: Piece): boolean {
  if (piece.kind === "number") return piece.expression !== undefined;
  return piece.kind === "use" || (piece.kind === "regex" && piece.defines !== undefined);
}

function parsePieces(
  head: Head,
  raw: string,
  line: number,
  options: SyntaxOptions,
  declared: Declarations,
): Piece[] {
  const keepsEdges = options.matchFullLines && options.strictWhitespace;
  const text = keepsEdges ? raw : raw.replace(/^[ \t]+|[ \t]+$/g, "");
  if (head.kind === "EMPTY") {
    if (text) throw new PatternSyntaxError("found non-empty check string for empty check");
    return [{ kind: "regex", source: "\\n$" }];
  }
  if (!text) throw new PatternSyntaxError("found empty check string");
  const pieces: Piece[] = head.literal ? [{ kind: "text", text }] : parsePattern(text, line, declared);
  if (head.kind === "LABEL" && pieces.some(isVariable)) {
    throw new PatternSyntaxError("found a label with variable definition or use");
  }
  if (!options.matchFullLines || head.kind === "NOT" || head.literal) return pieces;
  const margin = options.strictWhitespace ? "" : " *";
  return [{ kind: "regex", source: `^${margin}` }, ...pieces, { kind: "regex", source: `${margin}$` }];
}

export interface CheckFile {
  readonly directives: readonly Directive[];
  readonly usedPrefixes: ReadonlySet<string>;
}

export function parseCheckFile(source: Source, options: SyntaxOptions, declared: Declarations): CheckFile {
  const { text } = source;
  const prefixes = [...options.prefixes, ...options.commentPrefixes].sort((a, b) => b.length - a.length);
  const finder = new RegExp(`(?<![\\w-])(?:${prefixes.map(escapeRegex).join("|")})`, "g");
  const directives: Directive[] = [];
  const usedPrefixes = new Set<string>();
  for (let found = finder.exec(text); found; found = finder.exec(text)) {
    const [prefix] = found;
    const afterPrefix = finder.lastIndex;
    const rest = text.slice(afterPrefix, endOfLine(text, afterPrefix));
    if (options.commentPrefixes.includes(prefix)) {
      if (rest.startsWith(":")) finder.lastIndex += rest.length;
      continue;
    }
    const head = located(source, found.index, () => parseHead(rest));
    if (!head) continue;
    finder.lastIndex += rest.length;
    usedPrefixes.add(prefix);
    const name = prefix + rest.slice(0, head.length - 1);
    const pattern = rest.slice(head.length);
    const offset = afterPrefix + rest.length - pattern.trimStart().length;
    const pieces = located(source, offset, () => {
      const isRelative = head.kind === "NEXT" || head.kind === "SAME" || head.kind === "EMPTY";
      if (isRelative && directives.every(isUnordered)) {
        throw new PatternSyntaxError(`found '${name}' without previous '${prefix}:' line`);
      }
      return parsePieces(head, pattern, source.lineOf(offset), options, declared);
    });
    directives.push({ kind: head.kind, name, count: head.count, pieces, source, offset });
  }
  return { directives, usedPrefixes };
}

/** DAG and NOT directives constrain the gap before the next ordered one. */
export function isUnordered(directive: Directive): boolean {
  return directive.kind === "DAG" || directive.kind === "NOT";
}
