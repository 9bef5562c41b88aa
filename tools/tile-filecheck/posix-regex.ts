/** FileCheck's regular expressions are POSIX extended ones; this file runs them on JavaScript's engine. */
import { PatternSyntaxError } from "./source.ts";

const characterClasses: Readonly<Record<string, string>> = {
  alnum: "0-9A-Za-z",
  alpha: "A-Za-z",
  blank: " \\t",
  cntrl: "\\x00-\\x1f\\x7f",
  digit: "0-9",
  graph: "!-~",
  lower: "a-z",
  print: " -~",
  punct: "!-/:-@\\[-`{-~",
  space: " \\t\\n\\v\\f\\r",
  upper: "A-Z",
  xdigit: "0-9A-Fa-f",
};

export function escapeRegex(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

function invalid(reason: string): never {
  throw new PatternSyntaxError(`invalid regex: ${reason}`);
}

/** A backslash is an ordinary character in brackets, and a negated set never matches a newline. */
function translateBrackets(brackets: string): string {
  const negated = brackets.startsWith("[^");
  const members = brackets
    .slice(negated ? 2 : 1, -1)
    .replace(/\[:(\w+):\]|[\\[\]^]/g, (member, className: string | undefined) =>
      className ? (characterClasses[className] ?? invalid(`unknown class ${member}`)) : `\\${member}`,
    );
  return negated ? `(?:(?!\\n)[^${members}])` : `[${members}]`;
}

const tokenPattern = /\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\{\d+(?:,\d*)?\}|\{\d|\\?./gs;

/** The JavaScript source, without capture groups, of a POSIX extended regular expression. */
export function translatePosixRegex(regex: string): string {
  let source = "";
  let last: "nothing" | "atom" | "repeat" = "nothing";
  for (const [token] of regex.matchAll(tokenPattern)) {
    if (/^(?:[*+?]|\{\d.*\})$/.test(token)) {
      if (last !== "atom") invalid(`'${token}' has nothing to repeat`);
      source += token;
      last = "repeat";
      continue;
    }
    if (token === "[" || token === "[]" || token === "[^]" || /^\{\d/.test(token)) {
      invalid(`'${token[0]}' is not closed`);
    }
    if (token === "\\") invalid("trailing backslash");
    if (/^\\[1-9]$/.test(token)) invalid("back-references are not supported; use a variable");
    const closesEmptyBranch = token === ")" && source.endsWith("|");
    if (last === "nothing" && (token === "|" || closesEmptyBranch)) invalid("empty alternative");
    if (token === "(") source += "(?:";
    else if (token === ".") source += "[^\\n]";
    else if (token.startsWith("[")) source += translateBrackets(token);
    else source += "|)^$".includes(token) ? token : escapeRegex(token.slice(-1));
    last = token === "(" || token === "|" ? "nothing" : "atom";
  }
  if (last === "nothing") invalid("empty expression");
  try {
    new RegExp(source);
  } catch {
    invalid(`'${regex}' has unbalanced parentheses or a range out of order`);
  }
  return source;
}

/** POSIX takes the longest match at the leftmost position, where JavaScript takes the first it finds. */
export function leftmostLongest(source: string, flags: string, text: string): RegExpExecArray | undefined {
  let best = new RegExp(source, flags).exec(text);
  while (best) {
    const longer = new RegExp(`(?:${source})(?<=[^]{${best.index + best[0].length + 1}})`, `${flags}y`);
    longer.lastIndex = best.index;
    const next = longer.exec(text);
    if (!next) return best;
    best = next;
  }
  return undefined;
}
