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

interface Directive {
  readonly keyword: string;
  readonly line: number;
  readonly text: string;
}

/** The directives before `END.`, each joined with the lines that continue it. */
function directivesIn(source: string): Directive[] {
  const directives: Directive[] = [];
  const unfinished = ({ keyword, line }: Directive): ScriptError =>
    new ScriptError(`the '${keyword}:' at line ${line} ends in '\\', but none continues it`);
  let open: Directive | undefined;
  for (const [index, line] of source.split(/\r?\n/).entries()) {
    const [found, keyword, rest] =
      /(RUN|REQUIRES|UNSUPPORTED|XFAIL|DEFINE|REDEFINE):(.*)|END\.\s*$/.exec(line) ?? [];
    if (!found) continue;
    if (!keyword) break;
    if (open && open.keyword !== keyword) throw unfinished(open);
    const text = rest
      .trim()
      .replace(/%\(line(?: *([+-]) *(\d+))?\)/g, (_, sign = "+", by = "0") =>
        String(index + 1 + Number(sign + by)),
      );
    const directive = open
      ? { ...open, text: `${open.text.slice(0, -1)} ${text}` }
      : { keyword, line: index + 1, text };
    open = text.endsWith("\\") ? directive : undefined;
    if (!open) directives.push(directive);
  }
  if (open) throw unfinished(open);
  return directives;
}

function define(definitions: Map<string, string>, { keyword, line, text }: Directive): void {
  const [, name, value] = /^(%\{[a-z_][\w:-]*\}) *= *(.*)$/i.exec(text) ?? [];
  if (!name) throw new ScriptError(`expected '%{name} = text' after the '${keyword}:' at line ${line}`);
  if (keyword === "DEFINE" && definitions.has(name))
    throw new ScriptError(`'${name}' is defined again at line ${line}; use 'REDEFINE:'`);
  definitions.set(name, value);
}

export function parseScript(source: string): Script {
  const runs: RunLine[] = [];
  const definitions = new Map<string, string>();
  const conditions: Record<string, string[]> = { REQUIRES: [], UNSUPPORTED: [], XFAIL: [] };
  for (const directive of directivesIn(source)) {
    const { keyword, line, text } = directive;
    if (keyword === "RUN") {
      // The latest first, so that a definition can use earlier ones.
      const command = [...definitions].reduceRight((run, [name, value]) => run.split(name).join(value), text);
      runs.push({ line, command });
    } else if (keyword.endsWith("DEFINE")) define(definitions, directive);
    else conditions[keyword].push(...text.split(",").filter((condition) => condition.trim()));
  }
  if (runs.length === 0) throw new ScriptError("the test has no 'RUN:' line");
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
