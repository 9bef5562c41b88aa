/** Reads the RUN lines and conditions of a test file. */

/** A test that cannot be run as written. */
export class ScriptError extends Error {}

export interface RunLine {
  readonly line: number;
  readonly command: string;
}

export interface Script {
  readonly runs: readonly RunLine[];
  readonly requires: readonly string[];
  readonly unsupported: readonly string[];
  readonly xfail: readonly string[];
}

export function parseScript(text: string): Script {
  const runs: RunLine[] = [];
  const conditions: Record<string, string[]> = { REQUIRES: [], UNSUPPORTED: [], XFAIL: [] };
  for (const [index, line] of text.split(/\r?\n/).entries()) {
    const [, keyword, rest = ""] = /(RUN:|REQUIRES:|UNSUPPORTED:|XFAIL:|END\.(?=\s*$))(.*)/.exec(line) ?? [];
    if (keyword === "END.") break;
    if (keyword === "RUN:") {
      const command = rest
        .trim()
        .replace(/%\(line(?: *([+-]) *(\d+))?\)/g, (_, sign = "+", by = "0") =>
          String(index + 1 + Number(sign + by)),
        );
      const open = runs.at(-1)?.command.endsWith("\\") ? runs.pop() : undefined;
      runs.push(
        open ? { ...open, command: `${open.command.slice(0, -1)} ${command}` } : { line: index + 1, command },
      );
    } else if (keyword) {
      conditions[keyword.slice(0, -1)]?.push(...rest.split(",").filter((condition) => condition.trim()));
    }
  }
  if (runs.length === 0) throw new ScriptError("the test has no 'RUN:' line");
  if (runs.at(-1)?.command.endsWith("\\")) throw new ScriptError("the last 'RUN:' line ends in '\\'");
  return {
    runs,
    requires: conditions.REQUIRES ?? [],
    unsupported: conditions.UNSUPPORTED ?? [],
    xfail: conditions.XFAIL ?? [],
  };
}

/** Evaluates a condition over feature names, with `!`, `&&`, `||`, parentheses and `{{regex}}`. */
export function holds(condition: string, features: readonly string[]): boolean {
  const tokens: string[] = condition.match(/&&|\|\||(?:[-+=.\w]|\{\{.+?\}\})+|\S/g) ?? [];
  const malformed = (): never => {
    throw new ScriptError(`cannot read the condition '${condition.trim()}'`);
  };
  const accept = (token: string): boolean => tokens[0] === token && tokens.shift() !== undefined;
  const feature = (name: string): boolean => {
    if (!/^(?:[-+=.\w]|\{\{)/.test(name)) malformed();
    const source = name.replace(/\{\{(.+?)\}\}|[+.]/g, (plain, regex) =>
      regex ? `(?:${regex})` : `\\${plain}`,
    );
    try {
      const pattern = new RegExp(`^${source}$`);
      return ["true", ...features].some((each) => pattern.test(each));
    } catch {
      return malformed();
    }
  };
  const operand = (): boolean => {
    if (accept("!")) return !operand();
    if (!accept("(")) return feature(tokens.shift() ?? "");
    const value = any();
    return accept(")") ? value : malformed();
  };
  const all = (): boolean => {
    let value = operand();
    while (accept("&&")) value = operand() && value;
    return value;
  };
  const any = (): boolean => {
    let value = all();
    while (accept("||")) value = all() || value;
    return value;
  };
  const value = any();
  return tokens.length === 0 ? value : malformed();
}
