/** Reads YAML whose mistakes are reported at their line. */
import { isNode, LineCounter, parseDocument } from "yaml";
import { DiagnosticError, didYouMean, fileLocation } from "../../ir/index.ts";
import type { Setting } from "../kernel-choice.ts";

/** A value in a file, which may be absent. */
export class Field {
  constructor(
    readonly value: unknown,
    private readonly path: readonly (string | number)[],
    private readonly complain: (path: readonly (string | number)[], message: string) => never,
  ) {}

  static parse(text: string, file: string): Field {
    const lineCounter = new LineCounter();
    const document = parseDocument(text, { lineCounter, prettyErrors: false });
    const failAt = (offset: number, message: string): never => {
      const { line, col } = lineCounter.linePos(offset);
      throw new DiagnosticError(fileLocation(file, line, col), message);
    };
    for (const { pos, message } of document.errors) failAt(pos[0], message);
    const complain = (path: readonly (string | number)[], message: string): never => {
      const node = document.getIn(path, true);
      if (!isNode(node) && path.length > 0) return complain(path.slice(0, -1), message);
      return failAt((isNode(node) && node.range?.[0]) || 0, message);
    };
    try {
      return new Field(document.toJS(), [], complain);
    } catch (error) {
      // An alias without an anchor, or too many of them.
      if (error instanceof ReferenceError) failAt(0, error.message);
      throw error;
    }
  }

  get isAbsent(): boolean {
    return this.value === undefined || this.value === null;
  }

  fail(problem: string): never {
    return this.complain(
      this.path,
      `${this.path.length > 0 ? `'${this.path.join(".")}'` : "the file"} ${problem}`,
    );
  }

  /** An absent map is empty. With `keys`, no others are allowed. */
  entries(keys?: readonly string[]): [string, Field][] {
    const map = this.value ?? {};
    if (typeof map !== "object" || Array.isArray(map)) this.fail("must be a map");
    return Object.entries(map).map(([key, value]) => {
      const field = new Field(value, [...this.path, key], this.complain);
      if (keys && !keys.includes(key))
        field.fail(`is unknown${didYouMean(key, keys) || `; expected ${keys.join(", ")}`}`);
      return [key, field];
    });
  }

  get(key: string): Field {
    return new Map(this.entries()).get(key) ?? new Field(undefined, [...this.path, key], this.complain);
  }

  /** A key with an empty value is left out. */
  map<T>(read: (field: Field) => T): Record<string, T> {
    return Object.fromEntries(
      this.entries()
        .filter(([, field]) => !field.isAbsent)
        .map(([key, field]) => [key, read(field)]),
    );
  }

  /** An absent list is empty. */
  items(): Field[] {
    const list = this.value ?? [];
    if (!Array.isArray(list)) this.fail("must be a list");
    return list.map((value, i) => new Field(value, [...this.path, i], this.complain));
  }

  setting(): Setting {
    const { value } = this;
    if (typeof value === "string" || typeof value === "number" || typeof value === "boolean") return value;
    return this.fail(this.isAbsent ? "is missing" : "must be a number, a word, true or false");
  }

  text(): string {
    return String(this.setting());
  }

  number(): number {
    return typeof this.value === "number" ? this.value : this.fail("must be a number");
  }
}
