/** Finds the end of a statement that does not parse, by its braces and its indentation. */

const TOKEN = /\/\/[^\n]*|"(?:[^"\\\n]|\\.)*"?|[{}]|\n[ \t]*/g;

/** What opens a line that is blank, or that carries on the op above it without being indented. */
const CONTINUATION = /[\r\n{)\]]|\/\/|(?:case|default|else|do)\b/y;

function indentationAt(text: string, offset: number): number {
  const line = text.slice(text.lastIndexOf("\n", offset) + 1, offset);
  return line.length - line.trimStart().length;
}

/**
 * Where the next statement starts, or the `}` that closes the region. That lies after `start`, and
 * not before `earliest`.
 */
export function resumePoint(text: string, start: number, earliest: number): number {
  const indentation = indentationAt(text, start);
  let depth = 0;
  TOKEN.lastIndex = start;
  for (let found = TOKEN.exec(text); found; found = TOKEN.exec(text)) {
    const [token] = found;
    if (token === "{") depth++;
    else if (token === "}") {
      if (depth === 0 && found.index > start && found.index >= earliest) return found.index;
      depth = Math.max(0, depth - 1);
    } else if (token[0] === "\n") {
      const next = TOKEN.lastIndex;
      const indented = token.length - 1;
      CONTINUATION.lastIndex = next;
      if (next < earliest || indented > indentation || CONTINUATION.test(text)) continue;
      // A brace that was opened and is not closed yet must not swallow the rest of the region.
      const leavesBraceOpen = indentation > 0 && (indented < indentation || !"}^".includes(text[next]));
      if (depth === 0 || leavesBraceOpen) return next;
    }
  }
  return text.length;
}
