/** The parser's table of `%names`. Result i of a group `%r` is filed under `r#i`, and result 0 under `r`. */
import { DiagnosticError, didYouMean, type Location, OpaqueType, type Type, Value } from "../ir/index.ts";

/** The type of a value that was used before its definition, until the text gives one. */
export const PENDING_TYPE: Type = OpaqueType.get({ spelling: "<type not yet known>" });

interface ForwardUse {
  readonly value: Value;
  readonly location: Location;
  readonly suggestion: string;
}

/** Looking for a suggestion scans every name, so only the first few forward uses get one. */
const SUGGESTIONS = 8;

export function redefinition(key: string, at: Location): DiagnosticError {
  return new DiagnosticError(at, `redefinition of SSA value '%${key}'`);
}

export class ValueScopes {
  readonly #values = new Map<string, Value>();
  /** Keys in order of definition, so that leaving a region can drop its own. */
  readonly #defined: string[] = [];
  readonly #forward = new Map<string, ForwardUse>();
  #suggestionsLeft = SUGGESTIONS;

  open(): number {
    return this.#defined.length;
  }

  close(mark: number): void {
    if (mark === 0) this.#values.clear();
    else for (let i = mark; i < this.#defined.length; i++) this.#values.delete(this.#defined[i]);
    this.#defined.length = mark;
  }

  lookup(key: string): Value | undefined {
    return this.#values.get(key);
  }

  /** The value that a later definition of `key` will adopt. */
  forwardUse(key: string, location: Location): Value {
    let use = this.#forward.get(key);
    if (!use) {
      const names = this.#suggestionsLeft-- > 0 ? this.#defined.filter((name) => !/^\d/.test(name)) : [];
      const suggestion = key.length > 2 ? didYouMean(key, names).replace("'", "'%") : "";
      use = { value: new Value(PENDING_TYPE, key), location, suggestion };
      this.#forward.set(key, use);
    }
    return use.value;
  }

  /** Makes the value that `key` is about to name. Nothing outside the parser has seen a forward one yet. */
  create(key: string, name: string, type: Type, at: Location, location?: Location): Value {
    const use = this.#forward.size > 0 ? this.#forward.get(key) : undefined;
    if (!use) return new Value(type, name, location);
    if (use.value.type !== PENDING_TYPE && use.value.type !== type) {
      const note = { location: use.location, message: `previously used here with type '${use.value.type}'` };
      throw new DiagnosticError(at, `definition of SSA value '%${name}' has type '${type}'`, [note]);
    }
    this.#forward.delete(key);
    return Object.assign(use.value, { type, name, location });
  }

  define(key: string, value: Value, at: Location): void {
    const before = this.#values.size;
    if (this.#values.set(key, value).size === before) throw redefinition(key, at);
    this.#defined.push(key);
  }

  /** The keys that still await a definition. */
  unresolved(): string[] {
    return [...this.#forward.keys()];
  }

  /** Stops waiting for a definition. */
  abandon(key: string): void {
    this.#forward.delete(key);
  }

  undeclared(key: string): DiagnosticError | undefined {
    const use = this.#forward.get(key);
    if (!use) return undefined;
    const beyondGroup = key.includes("#") && this.#values.has(key.split("#", 1)[0]);
    const problem = beyondGroup ? "reference to invalid result number" : "use of undeclared SSA value name";
    return new DiagnosticError(use.location, `${problem} '%${key}'${beyondGroup ? "" : use.suggestion}`);
  }
}
