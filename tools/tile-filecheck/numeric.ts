/** Numeric substitution blocks: `[[#%FORMAT, NAME: == EXPRESSION]]`, each part optional. */
import { PatternSyntaxError, SubstitutionError } from "./source.ts";

export interface NumberFormat {
  readonly conversion: string;
  readonly minimumDigits: number;
  readonly hexPrefix: boolean;
}

export type Expression = (variables: ReadonlyMap<string, bigint>) => bigint;

export interface NumericBlock {
  readonly format: NumberFormat;
  readonly defines?: string;
  readonly expression?: Expression;
}

/** What the parser knows about the numeric variables defined so far. */
export type NumericDeclarations = Map<string, { readonly format: NumberFormat; readonly line: number }>;

const unsigned: NumberFormat = { conversion: "u", minimumDigits: 0, hexPrefix: false };

function isHex(format: NumberFormat): boolean {
  return format.conversion.toLowerCase() === "x";
}

function sameFormat(a: NumberFormat, b: NumberFormat): boolean {
  return a.conversion === b.conversion && a.minimumDigits === b.minimumDigits && a.hexPrefix === b.hexPrefix;
}

/** Matches any number in the format. */
export function wildcardOf(format: NumberFormat): string {
  const letters = isHex(format) ? (format.conversion === "x" ? "a-f" : "A-F") : "";
  const lead = format.conversion === "d" ? "-?" : format.hexPrefix ? "0x" : "";
  const digit = `[0-9${letters}]`;
  if (format.minimumDigits === 0) return `${lead}${digit}+`;
  return `${lead}(?:[1-9${letters}]${digit}*)?${digit}{${format.minimumDigits}}`;
}

export function formatNumber(value: bigint, format: NumberFormat): string {
  if (value < 0n && format.conversion !== "d") {
    throw new SubstitutionError(`${value} is negative, but its format is unsigned; use %d`);
  }
  const digits = (value < 0n ? -value : value).toString(isHex(format) ? 16 : 10);
  const padded = (format.conversion === "X" ? digits.toUpperCase() : digits).padStart(
    format.minimumDigits,
    "0",
  );
  return `${value < 0n ? "-" : ""}${format.hexPrefix ? "0x" : ""}${padded}`;
}

export function readNumber(text: string, format: NumberFormat): bigint {
  return BigInt(isHex(format) && !format.hexPrefix ? `0x${text}` : text);
}

const operations: ReadonlyMap<string, (a: bigint, b: bigint) => bigint> = new Map([
  ["add", (a: bigint, b: bigint): bigint => a + b],
  ["sub", (a: bigint, b: bigint): bigint => a - b],
  ["mul", (a: bigint, b: bigint): bigint => a * b],
  ["max", (a: bigint, b: bigint): bigint => (a > b ? a : b)],
  ["min", (a: bigint, b: bigint): bigint => (a < b ? a : b)],
  [
    "div",
    (a: bigint, b: bigint): bigint => {
      if (b === 0n) throw new SubstitutionError("division by zero");
      return a / b;
    },
  ],
]);

class ExpressionParser {
  /** The formats of the variables used, from which the block's own is inferred. */
  readonly formats: NumberFormat[] = [];

  constructor(
    private rest: string,
    private readonly line: number,
    private readonly declarations: NumericDeclarations,
  ) {}

  parse(): Expression {
    const expression = this.sum();
    if (this.rest.trim()) throw new PatternSyntaxError(`unexpected '${this.rest.trim()}' in an expression`);
    return expression;
  }

  private take(token: RegExp): string | undefined {
    const rest = this.rest.trimStart();
    const text = token.exec(rest)?.[0];
    if (text) this.rest = rest.slice(text.length);
    return text;
  }

  private expect(token: RegExp, description: string): string {
    const text = this.take(token);
    if (!text) throw new PatternSyntaxError(`expected ${description} in an expression`);
    return text;
  }

  private apply(name: string, left: Expression, right: Expression): Expression {
    const operation = operations.get(name);
    if (!operation) throw new PatternSyntaxError(`call to undefined function '${name}'`);
    return (variables) => operation(left(variables), right(variables));
  }

  private sum(): Expression {
    let sum = this.operand();
    for (let sign = this.take(/^[+-]/); sign; sign = this.take(/^[+-]/)) {
      sum = this.apply(sign === "+" ? "add" : "sub", sum, this.operand());
    }
    return sum;
  }

  private operand(): Expression {
    if (this.take(/^\(/)) {
      const inner = this.sum();
      this.expect(/^\)/, "')'");
      return inner;
    }
    const literal = this.take(/^-?(?:0x[\da-f]+|\d+)/i);
    if (literal) {
      const magnitude = BigInt(literal.replace("-", "").replace(/^0(?=[0-7]+$)/, "0o"));
      return () => (literal.startsWith("-") ? -magnitude : magnitude);
    }
    const name = this.expect(/^(?:@LINE\b|\$?[a-z_]\w*)/i, "a number or a variable");
    if (!this.take(/^\(/)) return this.variable(name);
    const left = this.sum();
    this.expect(/^,/, "','");
    const right = this.sum();
    this.expect(/^\)/, "')'");
    return this.apply(name, left, right);
  }

  private variable(name: string): Expression {
    const declaration = this.declarations.get(name);
    this.formats.push(declaration?.format ?? unsigned);
    if (name === "@LINE") return () => BigInt(this.line);
    if (this.line > 0 && declaration?.line === this.line) {
      throw new PatternSyntaxError(`numeric variable '${name}' defined earlier in the same CHECK directive`);
    }
    return (variables) => {
      const value = variables.get(name);
      if (value === undefined) throw new SubstitutionError(`undefined variable: ${name}`);
      return value;
    };
  }
}

const blockSyntax = /^\s*(?:%(#)?(?:\.(\d+))?([udxX])?\s*,)?\s*(?:(\$?[A-Za-z_]\w*)\s*:)?\s*(==)?(.*)$/;

/** Parses what follows `[[#`. `line` is 0 on the command line. */
export function parseNumericBlock(
  text: string,
  line: number,
  declarations: NumericDeclarations,
): NumericBlock {
  const [, hexPrefix, digits, conversion, defines, constraint, body = ""] = blockSyntax.exec(text) ?? [];
  const parser = new ExpressionParser(body, line, declarations);
  const expression = constraint || body.trim() ? parser.parse() : undefined;
  const minimumDigits = Number(digits ?? 0);
  let format = parser.formats[0] ?? { ...unsigned, minimumDigits };
  if (conversion) format = { conversion, minimumDigits, hexPrefix: hexPrefix !== undefined };
  else if (parser.formats.some((other) => !sameFormat(other, format))) {
    throw new PatternSyntaxError("the variables' formats differ; give the expression a format");
  }
  if (hexPrefix && !(conversion && isHex(format))) throw new PatternSyntaxError("'#' needs a hex format");
  if (defines) {
    const earlier = declarations.get(defines);
    if (earlier && !sameFormat(earlier.format, format)) {
      throw new PatternSyntaxError(`format differs from the earlier definition of '${defines}'`);
    }
    declarations.set(defines, { format, line });
  }
  return { format, defines, expression };
}
