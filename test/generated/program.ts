/**
 * The text of a generated tile program, and what is known about its values.
 *
 * Every element is an integer, whatever its type, and each tensor carries a bound on its magnitude. Sums are
 * kept within what their type holds exactly, so every order of summation gives the same bits, and a result
 * can be compared with the interpreter's exactly.
 */
import type { Feature } from "../../targets/index.ts";

export interface ElementType {
  name: string;
  bytes: number;
  isFloat: boolean;
  /** Every integer up to this is exact. */
  exact: number;
}

const float = (name: string, bytes: number, exact: number): ElementType => ({
  name,
  bytes,
  isFloat: true,
  exact,
});
const integer = (bytes: number, exact: number): ElementType => ({
  name: `i${8 * bytes}`,
  bytes,
  isFloat: false,
  exact,
});

export const f64 = float("f64", 8, 2 ** 50);
export const f32 = float("f32", 4, 2 ** 22);
export const f16 = float("f16", 2, 2048);
export const bf16 = float("bf16", 2, 256);
export const e4m3 = float("f8E4M3FN", 1, 16);
export const e5m2 = float("f8E5M2", 1, 8);
export const e8m0 = float("f8E8M0FNU", 1, 2);
export const fp4 = float("f4E2M1FN", 0.5, 4);
export const i4 = integer(0.5, 7);
export const i8 = integer(1, 127);
export const i16 = integer(2, 2 ** 15 - 1);
export const i32 = integer(4, 2 ** 30);
export const i64 = integer(8, 2 ** 50);

export interface Tensor {
  name: string;
  shape: number[];
  element: ElementType;
  bound: number;
}

export type Argument =
  | { name: string; declaration: string; value: number }
  | {
      name: string;
      declaration: string;
      shape: number[];
      element: ElementType;
      low: number;
      high: number;
      encode?(value: number): number;
    };

export const count = (shape: number[]) => shape.reduce((a, b) => a * b, 1);
export const sameShape = (a: number[], b: number[]) => a.join() === b.join();
const spell = (shape: (number | string)[], element: string) => [...shape, element].join("x");
export const tensorType = (shape: number[], element: { name: string }) =>
  `tensor<${spell(shape, element.name)}>`;
export const typeOf = ({ shape, element }: Tensor) => tensorType(shape, element);

/** Hands out a step's random numbers as choices. Zero, which shrinking tends to, picks the first option. */
export class Dice {
  private rolls = 0;
  constructor(private readonly numbers: number[]) {}

  below(limit: number): number {
    const lap = Math.floor(this.rolls / this.numbers.length);
    const number = this.numbers[this.rolls++ % this.numbers.length];
    return (lap === 0 ? number : Math.imul(number, Math.imul(2 * lap + 1, 0x9e3779b1)) >>> 12) % limit;
  }

  pick<T>(options: readonly T[]): T {
    return options[this.below(options.length)];
  }

  /** `text`, or more often nothing. */
  maybe(text: string, odds = 2): string {
    return this.oneIn(odds) ? text : "";
  }

  oneIn(odds: number): boolean {
    return this.below(odds) === odds - 1;
  }
}

export class Program {
  readonly arguments: Argument[] = [];
  readonly lines: string[] = [];
  /** The tensors in scope. */
  tensors: Tensor[] = [];
  readonly used = new Set<Tensor>();
  /** The counters of the enclosing loops, each of which runs from 0 in steps of 1. */
  readonly counters: string[] = [];
  /** The grid's arguments, bounds and steps. `%block` numbers its points. */
  grid: string;
  private names = 0;
  private depth = 2;

  /** The first warp of the enclosing role, if there is one. */
  firstWarp: number | undefined;
  /** How many branches enclose this point, which CTAs may take differently. */
  branches = 0;
  private barrierIds = 0;

  constructor(
    /** Of the enclosing role, or else of the grid. */
    public warps: number,
    readonly blocks: number,
    readonly extents: number[],
    readonly hasFp8: boolean,
    readonly features: ReadonlySet<Feature>,
  ) {
    this.grid = `(%block) to (${blocks}) step (1)`;
  }

  get elementTypes(): ElementType[] {
    return [f32, f16, bf16, i32, f32, i8, i64, i16, f64, ...(this.hasFp8 ? [e4m3, e5m2] : [])];
  }

  /** Whether a tile is small enough that a few of them fit in registers and in shared memory. */
  fits(shape: number[]): boolean {
    return count(shape) <= Math.min(8192, this.warps * 32 * 64);
  }

  name(stem = "v"): string {
    return `%${stem}${this.names++}`;
  }

  line(text: string): void {
    this.lines.push(`${"  ".repeat(this.depth)}${text}`);
  }

  scalar(text: string): string {
    const name = this.name("s");
    this.line(`${name} = ${text}`);
    return name;
  }

  index(value: number): string {
    return this.scalar(`arith.constant ${value} : index`);
  }

  /** An index that is known only at run time. */
  runTime(value: number): string {
    const name = this.name("n");
    this.arguments.push({ name: name.slice(1), declaration: `${name}: index`, value });
    return name;
  }

  /** `text` is followed by the result's type, unless it is a function of that type. */
  tensor(
    shape: number[],
    element: ElementType,
    bound: number,
    text: string | ((type: string) => string),
  ): Tensor {
    const name = this.name();
    const type = tensorType(shape, element);
    this.line(`${name} = ${typeof text === "string" ? `${text} : ${type}` : text(type)}`);
    return { name, shape, element, bound };
  }

  literal(value: number, element: ElementType): string {
    return element.isFloat ? value.toFixed(1) : String(value);
  }

  constant(shape: number[], element: ElementType, value: number): Tensor {
    return this.tensor(
      shape,
      element,
      Math.abs(value),
      `arith.constant dense<${this.literal(value, element)}>`,
    );
  }

  shared(shape: number[], element: ElementType): string {
    const name = this.name("buf");
    this.line(`${name} = tile.alloc : !tile.shared<${spell(shape, element.name)}>`);
    return name;
  }

  /** A global tensor of about `shape`, which may be cut short, dynamic, or padded to aligned rows. */
  global(
    dice: Dice,
    shape: number[],
    element: ElementType,
    low: number,
    high: number,
    aligned = false,
  ): { name: string; type: string; shape: number[] } {
    const name = this.name("G");
    const style = aligned ? "aligned" : dice.pick(["static", "aligned", "dynamic", "aligned"]);
    const perChunk = 16 / element.bytes;
    const actual = shape.map((extent, axis) => {
      const ragged = dice.oneIn(3) ? Math.max(1, extent - dice.pick([1, 5, 8, 19])) : extent;
      return style === "aligned" && axis === shape.length - 1
        ? Math.ceil(ragged / perChunk) * perChunk
        : ragged;
    });
    const type = `memref<${spell(style === "static" ? actual : actual.map(() => "?"), element.name)}>`;
    const declaration = `${name}: ${type}${style === "aligned" ? " {tile.align = 16}" : ""}`;
    this.arguments.push({ name: name.slice(1), declaration, shape: actual, element, low, high });
    return { name, type, shape: actual };
  }

  /** A global tensor of exactly `shape`, with aligned rows if they are a multiple of 16 bytes. */
  staticGlobal(shape: number[], element: ElementType, low: number, high: number): string {
    const name = this.name("G");
    const declaration = `${name}: memref<${spell(shape, element.name)}>`;
    this.arguments.push({ name: name.slice(1), declaration, shape, element, low, high });
    return name;
  }

  /** Runs `body` in a nested region, whose tensors go out of scope at its end. */
  nested(body: () => void): void {
    const outer = this.tensors;
    this.tensors = [...outer];
    this.depth++;
    body();
    this.depth--;
    this.tensors = outer;
  }

  /** An op with one region, which ends with `closing`. */
  region(opening: string, body: () => void, closing = "}"): void {
    this.line(`${opening} {`);
    this.nested(body);
    this.line(closing);
  }

  /** A role sees none of the tensors around it. */
  role(first: number, end: number, body: () => void, clause = ""): void {
    const { warps } = this;
    this.region(`tile.role warps(${first} to ${end})${clause}`, () => {
      [this.tensors, this.firstWarp, this.warps] = [[], first, end - first];
      body();
    });
    [this.firstWarp, this.warps] = [undefined, warps];
  }

  get hasWarpgroups(): boolean {
    return this.warps % 4 === 0 && (this.firstWarp ?? 0) % 4 === 0;
  }

  /** Two named barriers that nothing else uses, while there are some left. */
  namedBarriers(): string[] | undefined {
    if (this.barrierIds === 14) return undefined;
    return [0, 1].map(() => this.scalar(`arith.constant ${++this.barrierIds} : i32`));
  }

  text(): string {
    return [
      `func.func @generated(${this.arguments.map(({ declaration }) => declaration).join(",\n    ")}) {`,
      `  tile.grid ${this.grid} warps(${this.warps}) {`,
      ...this.lines,
      "  }",
      "  return",
      "}",
      "",
    ].join("\n");
  }
}
