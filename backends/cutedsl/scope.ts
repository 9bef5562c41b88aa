/** Python names and expressions for a kernel's values. */

import {
  FloatAttr,
  FloatType,
  IntegerAttr,
  i1,
  i32,
  type ProducerLookup,
  type Type,
  type Value,
} from "../../ir/index.ts";

const typeNames: Readonly<Record<string, string>> = {
  ...{ i1: "Boolean", i8: "Int8", i16: "Int16", i32: "Int32", i64: "Int64" },
  ...{ f16: "Float16", bf16: "BFloat16", f32: "Float32", f64: "Float64" },
};

export function hasDslType(type: Type): boolean {
  return type.text in typeNames;
}

export function dslType(type: Type): string {
  return typeNames[type.text];
}

export function zero(type: Type): string {
  return `${dslType(type)}(${type === i1 ? "False" : FloatType.is(type) ? "0.0" : "0"})`;
}

/** `[a, a, a, a, b]` as `[*[a] * 4, b]` */
export function listOf(items: readonly string[]): string {
  const parts: string[] = [];
  for (let start = 0, end = 0; start < items.length; start = end) {
    while (end < items.length && items[end] === items[start]) end++;
    if (end - start < 3 || items[start].startsWith("*")) parts.push(...items.slice(start, end));
    else if (end - start === items.length) return `[${items[start]}] * ${items.length}`;
    else parts.push(`*[${items[start]}] * ${end - start}`);
  }
  return `[${parts.join(", ")}]`;
}

interface Member {
  readonly list: string;
  readonly values: readonly Value[];
  readonly position: number;
}

export class Scope {
  readonly #names = new Map<Value, string | Member>();
  readonly #counts = new Map<string, number>();

  constructor(
    private readonly lookup: ProducerLookup,
    private readonly identifier: (name: string) => string,
  ) {}

  fresh(hint: string | undefined): string {
    const stem = hint && /^\D/.test(hint) ? hint : "v";
    const count = this.#counts.get(stem) ?? 0;
    this.#counts.set(stem, count + 1);
    return this.identifier(count === 0 && stem !== "v" ? stem : `${stem}${count}`);
  }

  /** Names one value, or several as the members of a list. */
  define(values: readonly Value[], name: string = this.fresh(values[0].name)): string {
    for (const [position, value] of values.entries()) {
      this.#names.set(value, values.length === 1 ? name : { list: name, values, position });
    }
    return name;
  }

  integer(value: Value): bigint | undefined {
    const constant = this.lookup.constant(value);
    return IntegerAttr.is(constant) ? constant.value : undefined;
  }

  isConstant(value: Value): boolean {
    return this.lookup.constant(value) !== undefined;
  }

  /** An expression of the value's DSL type. */
  of(value: Value): string {
    const name = this.#names.get(value);
    if (name !== undefined) return typeof name === "string" ? name : `${name.list}[${name.position}]`;
    const constant = this.lookup.constant(value);
    const type = dslType(value.type);
    if (IntegerAttr.is(constant))
      return `${type}(${value.type === i1 ? (constant.value ? "True" : "False") : constant.value})`;
    if (!FloatAttr.is(constant)) return zero(value.type);
    if (!Number.isFinite(constant.value)) {
      const { width } = constant.type;
      return `bitcast(Int${width}(${BigInt.asIntN(width, constant.bits)}), to=${type})`;
    }
    const digits = Object.is(constant.value, -0) ? "-0" : String(constant.value);
    return `${type}(${/[.e]/.test(digits) ? digits : `${digits}.0`})`;
  }

  /** The same, but an i32 constant is a Python int. */
  plain(value: Value): string {
    const known = value.type === i32 ? this.integer(value) : undefined;
    return known === undefined ? this.of(value) : String(known);
  }

  /** A new list. A run of values that makes up a named list is spread from it. */
  list(values: readonly Value[]): string {
    const items: string[] = [];
    for (let i = 0; i < values.length; ) {
      const name = this.#names.get(values[i]);
      const whole = typeof name === "object" && name.values.every((member, j) => member === values[i + j]);
      items.push(whole ? `*${name.list}` : this.of(values[i]));
      i += whole ? name.values.length : 1;
    }
    return listOf(items);
  }
}
