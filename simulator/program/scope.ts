import type { Declaration, ScalarType } from "../ptx/syntax.ts";
import type { Label } from "./program.ts";

export interface Register {
  readonly kind: "register";
  readonly type: ScalarType;
  /** Its slot, or for a predicate its index. Given on first use. */
  place?: number;
}

export interface Variable {
  readonly kind: "variable";
  readonly declaration: Declaration;
  /** Where it really is: the parameters of calls are kept in local memory. */
  readonly space: "global" | "shared" | "local" | "param";
  /** Its place in local or parameter memory. */
  readonly offset: number;
}

export type Binding =
  | Register
  | Variable
  | { readonly kind: "vector"; readonly elements: readonly string[] }
  | { readonly kind: "label"; readonly label: Label }
  | { readonly kind: "targets"; readonly labels: readonly string[] };

const ELEMENT_NAMES = ["xr", "yg", "zb", "wa"];

/** The names that one pair of braces declares. */
export class Scope {
  private readonly bindings = new Map<string, Binding>();
  /** The `%r<N>` declarations, by prefix. */
  private readonly ranges = new Map<string, Declaration>();
  private readonly parent: Scope | undefined;

  constructor(parent?: Scope) {
    this.parent = parent;
  }

  declares(name: string): boolean {
    return this.bindings.has(name);
  }

  bind(name: string, binding: Binding): void {
    this.bindings.set(name, binding);
  }

  declareRegisters(declaration: Declaration): void {
    const { name, type, vector, range } = declaration;
    if (range !== undefined) this.ranges.set(name, declaration);
    else if (vector === 1) this.bind(name, { kind: "register", type });
    else {
      const elements = ELEMENT_NAMES.slice(0, vector).map((letters) => {
        const register: Register = { kind: "register", type };
        for (const letter of letters) this.bind(`${name}.${letter}`, register);
        return `${name}.${letters[0]}`;
      });
      this.bind(name, { kind: "vector", elements });
    }
  }

  lookup(name: string): Binding | undefined {
    return this.bindings.get(name) ?? this.fromRange(name) ?? this.parent?.lookup(name);
  }

  private fromRange(name: string): Register | undefined {
    if (this.ranges.size === 0) return undefined;
    for (
      let split = name.length - 1;
      split > 0 && name.length - split <= 10 && name[split] >= "0" && name[split] <= "9";
      split--
    ) {
      const declaration = this.ranges.get(name.slice(0, split));
      if (declaration && Number(name.slice(split)) < (declaration.range ?? 0)) {
        const register: Register = { kind: "register", type: declaration.type };
        this.bind(name, register);
        return register;
      }
    }
    return undefined;
  }
}
