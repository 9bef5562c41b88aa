/** MLIR's textual pipelines, `builtin.module(func.func(cse),canonicalize{max-rewrites=10})`, before names are looked up. */
import { UsageError } from "./errors.ts";

/** Ends with a message that points at where something was written. */
export type Complain = (message: string) => never;

export interface WrittenOption {
  readonly name: string;
  readonly value: string;
  readonly complain: Complain;
}

export interface WrittenStep {
  readonly name: string;
  readonly options: readonly WrittenOption[];
  /** Present if the name is followed by parentheses. */
  readonly nested?: readonly WrittenStep[];
  readonly complain: Complain;
}

const MAX_DEPTH = 100;

class PipelineParser {
  private at = 0;

  constructor(private readonly text: string) {}

  /** Points at the next token. */
  private here(): Complain {
    this.take(/\s*/y);
    const { text, at } = this;
    return (message) => {
      const before = text.slice(0, at).split("\n").at(-1) ?? "";
      const shown = before.length > 80 ? `...${before.slice(-77)}` : before;
      const after = text.slice(at, at + 80).split("\n")[0];
      throw new UsageError(`${message}\n${shown}${after}\n${" ".repeat(shown.length)}^`);
    };
  }

  private take(token: RegExp): string | undefined {
    token.lastIndex = this.at;
    const text = token.exec(this.text)?.[0];
    this.at += text?.length ?? 0;
    return text;
  }

  steps(depth: number): WrittenStep[] {
    const steps: WrittenStep[] = [];
    if (depth > MAX_DEPTH) this.here()("the pipeline is nested too deeply");
    if (this.take(/\s*(?=\)|$)/y) !== undefined) return steps;
    do steps.push(this.step(depth));
    while (this.take(/\s*,/y));
    return steps;
  }

  private step(depth: number): WrittenStep {
    const complain = this.here();
    const name = this.take(/[^\s,(){}]+/y) ?? complain("expected the name of a pass or an op");
    if (this.take(/\s*\(/y)) {
      const nested = this.steps(depth + 1);
      if (!this.take(/\s*\)/y)) this.here()(`expected ',' or the ')' that closes '${name}('`);
      return { name, options: [], nested, complain };
    }
    if (!this.take(/\s*\{/y)) return { name, options: [], complain };
    const options = this.options();
    if (!this.take(/\s*\}/y)) this.here()(`expected the '}' that closes the options of '${name}'`);
    return { name, options, complain };
  }

  options(): WrittenOption[] {
    const options: WrittenOption[] = [];
    while (this.take(/\s*(?=\}|$)/y) === undefined) {
      const complain = this.here();
      const name = this.take(/[^\s={}]+/y) ?? complain("expected the name of an option");
      options.push({ name, value: this.take(/=/y) ? this.value() : "", complain });
    }
    return options;
  }

  /** Quotes or braces protect a value's spaces. Quoted parts that touch are joined, as in a shell. */
  private value(): string {
    const start = this.at;
    const quoted = this.take(/(?:"[^"]*"|'[^']*')+/y);
    if (quoted) return quoted.replace(/"([^"]*)"|'([^']*)'/g, "$1$2");
    for (let depth = 0; this.at < this.text.length; this.at++) {
      const character = this.text.charAt(this.at);
      if (depth === 0 && /[\s}]/.test(character)) break;
      depth += character === "{" ? 1 : character === "}" ? -1 : 0;
    }
    return this.text.slice(start, this.at).replace(/^\{(.*)\}$/s, "$1");
  }

  end<T>(parsed: T): T {
    const complain = this.here();
    return this.at === this.text.length
      ? parsed
      : complain(`unexpected '${this.text[this.at]}' in the pipeline`);
  }
}

export function parsePipelineSyntax(text: string): WrittenStep[] {
  const parser = new PipelineParser(text);
  return parser.end(parser.steps(0));
}

/** Parses `name=value name=value`. */
export function parseOptionSyntax(text: string): WrittenOption[] {
  const parser = new PipelineParser(text);
  return parser.end(parser.options());
}

/** Spells a value so that it parses back. */
export function quoteOptionValue(value: string): string {
  if (!/[\s{}"']/.test(value)) return value;
  return `"${value.replaceAll('"', `"'"'"`)}"`;
}
