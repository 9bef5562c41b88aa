import { isDriverRegister, isSpecialRegister } from "../machine/special-registers.ts";
import { failAt } from "../ptx/source.ts";
import {
  type InstructionSyntax,
  type Operand,
  SCALAR_TYPES,
  type ScalarType,
  scalarType,
} from "../ptx/syntax.ts";
import { literalBits } from "./literals.ts";
import { FALSE, INDEPENDENT, type Label, type PredicateRef, type Run, TRUE } from "./program.ts";
import type { Binding, Register, Scope, Variable } from "./scope.ts";
import type { Storage } from "./storage.ts";

export const B16 = scalarType("b16");
export const B32 = scalarType("b32");
export const B64 = scalarType("b64");
export const F32 = scalarType("f32");

const SINK_SLOT = 0;
const SINK_PREDICATE: PredicateRef = 2;

/** `[base + offset]`. */
export interface AddressOperand {
  readonly base: number;
  /** The base has 64 bits. */
  readonly wide: boolean;
  readonly offset: number;
  /** The space of the variable that the base names, if it names one. */
  readonly space?: Variable["space"];
}

/** An operand, or its position. */
type OperandRef = Operand | number;

/** Turns one instruction into what runs it. Modifiers that it leaves untaken make the instruction unsupported. */
export type Decode = (decoder: Decoder) => Run;
export type InstructionTable = Readonly<Record<string, Decode>>;

export interface DecodeContext {
  readonly storage: Storage;
  /** 90 for sm_90a. */
  readonly architecture: number;
  /** Where `ret` goes in an inlined function. */
  readonly returnLabel: Label | null;
}

/** Reads the modifiers and operands of one instruction. */
export class Decoder {
  readonly syntax: InstructionSyntax;
  readonly context: DecodeContext;
  readonly reads: number[] = [];
  readonly writes: number[] = [];
  readonly predicateReads: PredicateRef[] = [];
  readonly predicateWrites: PredicateRef[] = [];
  members = INDEPENDENT;
  targets: readonly Label[] | null = null;
  isCopy = false;
  private readonly scope: Scope;
  private readonly modifiers: string[];
  private operandsUsed = 0;

  constructor(syntax: InstructionSyntax, modifiers: string[], scope: Scope, context: DecodeContext) {
    this.syntax = syntax;
    this.modifiers = modifiers;
    this.scope = scope;
    this.context = context;
  }

  get operandCount(): number {
    return this.syntax.operands.length;
  }

  invalid(message: string): never {
    return failAt(this.syntax.site, "syntax", `${this.syntax.opcode}: ${message}`);
  }

  unsupported(what: string): never {
    return failAt(this.syntax.site, "unsupported", `${this.syntax.opcode}: ${what} is not modelled`);
  }

  /** Takes the first modifier that is one of `names`. */
  take<const Name extends string>(...names: readonly Name[]): Name | undefined {
    const { modifiers } = this;
    const known: readonly string[] = names;
    for (let index = 0; index < modifiers.length; index++) {
      const at = known.indexOf(modifiers[index]);
      if (at < 0) continue;
      modifiers.splice(index, 1);
      return names[at];
    }
    return undefined;
  }

  need<const Name extends string>(...names: readonly Name[]): Name {
    return (
      this.take(...names) ??
      this.unsupported(`a form without one of ${names.map((name) => `.${name}`).join(", ")}`)
    );
  }

  /** Takes the modifier that is a key of `table`, and gives its value. Without a `fallback` there must be one. */
  choose<Value>(table: Readonly<Record<string, Value>>, fallback?: Value): Value {
    if (fallback === undefined) return table[this.need(...Object.keys(table))];
    const name = this.take(...Object.keys(table));
    return name === undefined ? fallback : table[name];
  }

  flag(name: string): boolean {
    return this.take(name) !== undefined;
  }

  match(pattern: RegExp): RegExpExecArray | undefined {
    const index = this.modifiers.findIndex((modifier) => pattern.test(modifier));
    return index < 0 ? undefined : (pattern.exec(this.modifiers.splice(index, 1)[0]) ?? undefined);
  }

  /** The next type modifier, which stays untaken. */
  peekType(): ScalarType | undefined {
    return SCALAR_TYPES.get(this.modifiers.find((modifier) => SCALAR_TYPES.has(modifier)) ?? "");
  }

  /** Takes the next type modifier. If `allowed` is given, it lists the types that the instruction has. */
  type(allowed?: string): ScalarType {
    const type = this.peekType() ?? this.unsupported("a form without a known type");
    if (allowed && !allowed.split(" ").includes(type.name)) this.unsupported(`the type .${type.name}`);
    this.take(type.name);
    return type;
  }

  finish(): void {
    if (this.modifiers.length > 0) this.unsupported(`the modifier .${this.modifiers[0]}`);
    if (this.operandsUsed < this.operandCount) this.unsupported(`a form with ${this.operandCount} operands`);
  }

  operand(ref: OperandRef): Operand {
    if (typeof ref !== "number") return ref;
    this.operandsUsed = Math.max(this.operandsUsed, ref + 1);
    return this.syntax.operands[ref] ?? this.invalid(`operand ${ref + 1} is missing`);
  }

  binding(ref: OperandRef): Binding | undefined {
    const operand = this.operand(ref);
    return operand.kind === "name" ? this.scope.lookup(operand.name) : undefined;
  }

  isSink(ref: OperandRef): boolean {
    const operand = this.operand(ref);
    return operand.kind === "name" && operand.name === "_";
  }

  /** The width of the register that an operand names, or 0. */
  registerBits(ref: OperandRef): number {
    const binding = this.binding(ref);
    return binding?.kind === "register" ? binding.type.bits : 0;
  }

  private register(ref: OperandRef, bits: number): number {
    const operand = this.operand(ref);
    if (operand.kind !== "name")
      return this.invalid(
        `expected a register, found ${operand.kind === "list" ? "a list" : `an operand of kind '${operand.kind}'`}`,
      );
    const binding = this.scope.lookup(operand.name);
    if (!binding && isDriverRegister(operand.name))
      this.unsupported(`${operand.name}, whose value the driver sets,`);
    if (!binding)
      this.invalid(`'${operand.name}' is not a declared register, or a special one that is modelled`);
    if (
      binding.kind !== "register" ||
      binding.type.bits < bits ||
      (bits === 1) !== (binding.type.bits === 1)
    ) {
      this.invalid(
        `'${operand.name}' is not ${bits === 1 ? "a predicate" : `a register of at least ${bits} bits`}`,
      );
    }
    return binding.place ?? this.place(binding, operand.name);
  }

  private place(register: Register, name: string): number {
    const { storage } = this.context;
    if (register.type.bits === 1) {
      register.place = storage.predicates++;
      storage.predicateNames.set(register.place, name);
    } else {
      register.place = storage.allocate(this.syntax.site, Math.ceil(register.type.bits / 32));
      storage.registerNames.set(register.place, name);
    }
    return register.place;
  }

  constant(value: number | bigint, bits: number = 32): number {
    return this.context.storage.constant(this.syntax.site, BigInt(value), bits);
  }

  /** The slot of a value that the instruction reads. */
  source(ref: OperandRef, type: ScalarType = B32): number {
    const operand = this.operand(ref);
    if (operand.kind === "list" && operand.elements.length === 1)
      return this.source(operand.elements[0], type);
    const { storage } = this.context;
    if (operand.kind === "integer" || operand.kind === "float")
      return this.constant(literalBits(operand, type), type.bits);
    if (operand.kind === "name") {
      const binding = this.scope.lookup(operand.name);
      if (type.bits <= 64 && binding?.kind === "variable")
        return this.variableAddress(binding, Number(operand.offset));
      if (operand.offset !== 0n || operand.negated)
        this.invalid(`'${operand.name}' cannot be part of an expression here`);
      if (type.bits <= 64 && !binding && isSpecialRegister(operand.name))
        return storage.special(this.syntax.site, operand.name);
    }
    const slot = this.register(operand, type.bits);
    this.reads.push(slot);
    storage.readSlots.add(slot);
    return slot;
  }

  private variableAddress({ space, declaration, offset }: Variable, extra: number): number {
    if (space === "local" || space === "param") return this.constant(offset + extra, 64);
    return this.context.storage.addressOf(this.syntax.site, declaration, extra);
  }

  /** The slot of a value that the instruction writes. */
  result(ref: OperandRef, type: ScalarType = B32): number {
    if (this.isSink(ref)) return SINK_SLOT;
    const slot = this.register(ref, type.bits);
    this.writes.push(slot);
    return slot;
  }

  predicate(ref: OperandRef): PredicateRef {
    const operand = this.operand(ref);
    if (operand.kind === "integer") return operand.value === 0n ? FALSE : TRUE;
    if (this.isSink(operand)) return SINK_PREDICATE;
    const predicate = 2 * this.register(operand, 1) + (operand.kind === "name" && operand.negated ? 1 : 0);
    if (operand !== this.syntax.guard) this.predicateReads.push(predicate);
    return predicate;
  }

  predicateResult(ref: OperandRef | undefined): PredicateRef {
    if (ref === undefined || this.isSink(ref)) return SINK_PREDICATE;
    const predicate = 2 * this.register(ref, 1);
    this.predicateWrites.push(predicate);
    return predicate;
  }

  /** Both sides of `d|p`. The second may be absent. */
  pair(ref: OperandRef): [Operand, Operand | undefined] {
    const operand = this.operand(ref);
    return operand.kind === "pair" ? [operand.first, operand.second] : [operand, undefined];
  }

  /** The elements of `{a, b}`; a lone operand is a list of one. */
  list(ref: OperandRef, length?: number): readonly Operand[] {
    const operand = this.operand(ref);
    const binding = this.binding(operand);
    let elements = operand.kind === "list" ? operand.elements : [operand];
    if (binding?.kind === "vector") {
      elements = binding.elements.map((name) => ({ kind: "name", name, negated: false, offset: 0n }));
    }
    if (length !== undefined && elements.length !== length) {
      this.invalid(`expected a list of ${length} operands, found ${elements.length}`);
    }
    return elements;
  }

  sources(ref: OperandRef, length: number, type: ScalarType = B32): Int32Array {
    return Int32Array.from(this.list(ref, length), (element) => this.source(element, type));
  }

  results(ref: OperandRef, length: number, type: ScalarType = B32): Int32Array {
    return Int32Array.from(this.list(ref, length), (element) => this.result(element, type));
  }

  immediate(ref: OperandRef, minimum: number, maximum: number): number {
    const operand = this.operand(ref);
    if (operand.kind !== "integer" || operand.value < minimum || operand.value > maximum) {
      this.invalid(`expected an integer literal from ${minimum} to ${maximum}`);
    }
    return Number(operand.value);
  }

  address(ref: OperandRef): AddressOperand {
    const operand = this.operand(ref);
    if (operand.kind !== "address") return this.invalid("expected an address in brackets");
    const { base } = operand;
    if (base.kind !== "name") return { base: this.source(base, B64), wide: true, offset: 0 };
    const binding = this.binding(base);
    const wide = binding?.kind !== "register" || binding.type.bits >= 64;
    const space = binding?.kind === "variable" ? binding.space : undefined;
    return {
      base: this.source({ ...base, offset: 0n }, wide ? B64 : B32),
      wide,
      offset: Number(base.offset),
      space,
    };
  }

  label(name: string): Label {
    const binding = this.scope.lookup(name);
    return binding?.kind === "label" ? binding.label : this.invalid(`there is no label '${name}'`);
  }

  name(ref: OperandRef): string {
    const operand = this.operand(ref);
    return operand.kind === "name" ? operand.name : this.invalid("expected a name");
  }
}
