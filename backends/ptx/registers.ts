/** Names a kernel's virtual registers in order of first mention, and spells its constants. */

import { type RegisterKind, registerKind } from "../../dialects/ptx/assembly.ts";
import { FloatAttr, type ScalarAttr, type Value } from "../../ir/index.ts";

const prefixes: Readonly<Record<RegisterKind, string>> = { pred: "%p", b16: "%rs", b32: "%r", b64: "%rd" };

function literal(constant: ScalarAttr): string {
  if (!FloatAttr.is(constant)) return String(constant.value);
  const { width } = constant.type;
  const digits = constant.bits.toString(16).toUpperCase();
  return (width === 64 ? "0d" : width === 32 ? "0f" : "0x") + digits.padStart(width / 4, "0");
}

export class Registers {
  readonly #names = new Map<Value | ScalarAttr, string>();
  /** Loads of the constants that some instruction has asked for in a register. */
  readonly prologue: string[] = [];
  readonly #counts: Record<RegisterKind, number> = { pred: 0, b16: 0, b32: 0, b64: 0 };

  constructor(
    private readonly representativeOf: (value: Value) => Value,
    readonly constants: ReadonlyMap<Value, ScalarAttr>,
  ) {}

  fresh(kind: RegisterKind): string {
    return prefixes[kind] + this.#counts[kind]++;
  }

  of(value: Value): string {
    return this.#names.get(value) ?? this.#name(value);
  }

  #name(value: Value): string {
    const constant = this.constants.get(value);
    const owner = constant ?? this.representativeOf(value);
    let name = this.#names.get(owner);
    if (name === undefined) {
      name = this.fresh(registerKind(value.type));
      this.#names.set(owner, name);
      if (constant) this.prologue.push(this.move(value, literal(constant)));
    }
    this.#names.set(value, name);
    return name;
  }

  /** A literal for a constant, else the register. */
  operand(value: Value): string {
    const constant = this.constants.get(value);
    return constant ? literal(constant) : this.of(value);
  }

  move(to: Value, source: string): string {
    return `mov.${registerKind(to.type)} ${this.of(to)}, ${source};`;
  }

  /** Moves that act as if they all happened at once. */
  parallelMoves(destinations: readonly Value[], sources: readonly Value[]): string[] {
    const pending = new Map<string, { kind: RegisterKind; source: string }>();
    const readers = new Map<string, number>();
    for (let i = 0; i < sources.length; i++) {
      const to = destinations[i];
      const target = this.of(to);
      const source = this.operand(sources[i]);
      if (target === source) continue;
      pending.set(target, { kind: registerKind(to.type), source });
      readers.set(source, (readers.get(source) ?? 0) + 1);
    }
    const lines: string[] = [];
    const saved = new Map<string, string>();
    const drain = (first: string): void => {
      for (
        let target = first, move = pending.get(first);
        move && !readers.get(target);
        move = pending.get(target)
      ) {
        lines.push(`mov.${move.kind} ${target}, ${saved.get(move.source) ?? move.source};`);
        pending.delete(target);
        target = move.source;
        readers.set(target, (readers.get(target) ?? 0) - 1);
      }
    };
    for (const target of pending.keys()) drain(target);
    // What is left are cycles, each opened by saving one register.
    for (const [target, { kind }] of pending) {
      const spare = this.fresh(kind);
      lines.push(`mov.${kind} ${spare}, ${target};`);
      saved.set(target, spare);
      readers.delete(target);
      drain(target);
    }
    return lines;
  }

  declarations(): string[] {
    return (["pred", "b16", "b32", "b64"] as const)
      .filter((kind) => this.#counts[kind] > 0)
      .map((kind) => `.reg .${kind} ${prefixes[kind]}<${this.#counts[kind]}>;`);
  }
}
