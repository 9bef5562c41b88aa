/** The parser, made to report each broken statement and go on with the next. */

import {
  type Diagnostic,
  DiagnosticError,
  type Location,
  NOTHING,
  OpaqueType,
  Operation,
  sourcePosition,
  type Type,
  unregisteredOp,
  Value,
} from "../../../ir/index.ts";
import { keyOf, OperationParser, RESULT_LIST } from "../../../syntax/op-parser.ts";
import { PENDING_TYPE, redefinition } from "../../../syntax/value-scopes.ts";
import { resumePoint } from "./resume.ts";

/** Of a result of a broken op. Errors about it would only repeat that op's. */
const UNKNOWN_TYPE: Type = OpaqueType.get({ spelling: "<type of a broken op>" });

const BrokenOp = unregisteredOp("<broken>");

const MOST_BROKEN_RESULTS = 256;

export function knownType({ type }: Value): Type | undefined {
  return type === UNKNOWN_TYPE || type === PENDING_TYPE ? undefined : type;
}

export class TolerantParser extends OperationParser {
  readonly errors: Diagnostic[] = [];
  readonly #brokenAliases: string[] = [];
  /** How often the statement being read has used a result of a broken op. */
  #unknownUses = 0;
  /** The end of the last op. Going back before it could take exponential time. */
  #finished = 0;

  /** Messages are to point into this text, not to where its ops once came from. */
  protected override trailingLocation(): undefined {
    super.trailingLocation();
    return undefined;
  }

  override operand(): Value {
    const value = super.operand();
    if (value.type === UNKNOWN_TYPE) this.#unknownUses++;
    return value;
  }

  override expectType(value: Value, type: Type): void {
    if (value.type !== UNKNOWN_TYPE) super.expectType(value, type);
  }

  /** The first definition must stay in force, and the table would drop it. */
  protected override define(key: string, value: Value, at: Location): void {
    if (this.scopes.lookup(key)) throw redefinition(key, at);
    super.define(key, value, at);
  }

  override checkBlockNames(): void {
    try {
      super.checkBlockNames();
    } catch (error) {
      if (!(error instanceof DiagnosticError)) throw error;
      this.errors.push(...error.diagnostics);
    }
  }

  override checkValueNames(excused: readonly string[] = []): void {
    for (const key of this.scopes.unresolved().filter((name) => !excused.includes(name))) {
      this.errors.push(...(this.scopes.undeclared(key)?.diagnostics ?? []));
      this.scopes.abandon(key);
    }
  }

  override operation(): Operation {
    const start = this.position;
    const op = this.#attempt(() => super.operation()) ?? this.#brokenOp(start);
    this.#finished = this.position;
    return op;
  }

  /** Reads an alias or a metadata section. */
  topLevel(parse: () => void): void {
    const alias = this.matchHere(/[!#][\w$.-]+/y);
    const parsed = this.#attempt(() => {
      parse();
      return true;
    });
    if (!parsed && alias) this.#brokenAliases.push(alias.slice(1));
  }

  /** Hears of the text that was passed over, while the values around it are in scope. */
  protected skipped(_start: number, _end: number): void {}

  #attempt<T>(parse: () => T): T | undefined {
    const [start, rewind, awaited] = [this.bookmark(), this.checkpoint(), this.scopes.unresolved()];
    const outerUses = this.#unknownUses;
    this.#unknownUses = 0;
    try {
      return parse();
    } catch (error) {
      // Inference may trip over a type that is not known, in any way.
      if (!(error instanceof DiagnosticError) && this.#unknownUses === 0) throw error;
      const [cause, reached] = [this.rootCause(error), this.position];
      const end = resumePoint(this.text, start.position, this.#finished);
      const last = start.position + this.text.slice(start.position, end).trimEnd().length;
      rewind();
      for (const key of this.scopes.unresolved()) if (!awaited.includes(key)) this.scopes.abandon(key);
      this.jumpTo(start);
      this.takeRaw(end);
      if (cause instanceof DiagnosticError && this.#unknownUses === 0) this.#report(cause, last, reached);
      this.skipped(start.position, end);
      return undefined;
    } finally {
      this.#unknownUses = outerUses;
    }
  }

  /** `last` is the end of the broken statement, and `reached` is how far the parser got. */
  #report(error: DiagnosticError, last: number, reached: number): void {
    if (this.#brokenAliases.some((name) => error.message.includes(`alias id '${name}'`))) return;
    if (this.atEnd() || isBefore(error.location, this.location())) {
      this.errors.push(...error.diagnostics);
      return;
    }
    // A complaint about the next statement means only that the parser took it for the rest of this one.
    const message = reached > this.position ? "this statement is not finished" : error.message;
    this.errors.push({ severity: "error", location: this.locationOf(last), message, notes: [] });
  }

  #brokenOp(start: number): Operation {
    RESULT_LIST.lastIndex = start;
    const written = RESULT_LIST.exec(this.text)?.[0] ?? "";
    const location = this.location();
    for (const [, name, count = "1"] of written.matchAll(/%([\w$.-]+)(?:\s*:\s*(\d+))?/g)) {
      for (let i = 0; i < Math.min(Number(count), MOST_BROKEN_RESULTS); i++) {
        const key = keyOf(`${name}#${i}`);
        if (!this.scopes.lookup(key)) this.define(key, new Value(UNKNOWN_TYPE, key), location);
        this.scopes.abandon(key);
      }
    }
    return new Operation(BrokenOp, location, NOTHING, NOTHING);
  }
}

function isBefore(a: Location, b: Location): boolean {
  const [x, y] = [sourcePosition(a), sourcePosition(b)];
  return !x || !y || (x.line - y.line || x.column - y.column) < 0;
}
