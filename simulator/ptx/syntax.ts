/** PTX as parsed: names are not yet resolved and instructions not yet understood. */
import type { Site } from "./source.ts";

export interface ScalarType {
  readonly name: string;
  readonly kind: "bits" | "unsigned" | "signed" | "float" | "predicate";
  readonly bits: number;
}

function typesOf(kind: ScalarType["kind"], widths: Record<string, number>): [string, ScalarType][] {
  return Object.entries(widths).map(([name, bits]) => [name, { name, kind, bits }]);
}

export const SCALAR_TYPES: ReadonlyMap<string, ScalarType> = new Map([
  ...typesOf("predicate", { pred: 1 }),
  ...typesOf("bits", { b8: 8, b16: 16, b32: 32, b64: 64, b128: 128 }),
  ...typesOf("unsigned", { u8: 8, u16: 16, u32: 32, u64: 64, u16x2: 32 }),
  ...typesOf("signed", { s8: 8, s16: 16, s32: 32, s64: 64, s16x2: 32 }),
  ...typesOf("float", { f16: 16, bf16: 16, f32: 32, tf32: 32, f64: 64, f16x2: 32, bf16x2: 32, f32x2: 64 }),
  ...typesOf("float", { e4m3x2: 16, e5m2x2: 16, e2m3x2: 16, e3m2x2: 16, e2m1x2: 8, ue8m0x2: 16 }),
]);

export function scalarType(name: string): ScalarType {
  const type = SCALAR_TYPES.get(name);
  if (!type) throw new Error(`no PTX type is named ${name}`);
  return type;
}

export type Operand =
  | { readonly kind: "name"; readonly name: string; readonly negated: boolean; readonly offset: bigint }
  | { readonly kind: "integer"; readonly value: bigint }
  /** `bits` is the exact pattern of a `0f` or `0d` literal, which `value` loses for a NaN. */
  | { readonly kind: "float"; readonly value: number; readonly bits?: bigint; readonly width: 32 | 64 }
  /** `{a, b}` or `(a, b)`. */
  | { readonly kind: "list"; readonly elements: readonly Operand[] }
  /** `-a`, which only `vmad` takes. */
  | { readonly kind: "minus"; readonly operand: Operand }
  /** `d|p`. */
  | { readonly kind: "pair"; readonly first: Operand; readonly second: Operand }
  /** `[base + offset]` or `[map, {coordinates}]`. */
  | { readonly kind: "address"; readonly base: Operand; readonly coordinates?: Operand };

export type StateSpace = "reg" | "global" | "shared" | "local" | "param" | "const";

export interface Declaration {
  readonly kind: "declaration";
  readonly site: Site;
  readonly space: StateSpace;
  readonly name: string;
  readonly type: ScalarType;
  readonly alignment: number;
  /** The N of `%r<N>`. */
  readonly range?: number;
  /** The N of `.vN`, or 1. */
  readonly vector: number;
  /** The size of the whole variable; 0 for an array without a size. */
  readonly bytes: number;
  readonly initializer?: readonly Operand[];
}

export interface InstructionSyntax {
  readonly kind: "instruction";
  readonly site: Site;
  readonly opcode: string;
  readonly guard?: Operand;
  readonly operands: readonly Operand[];
}

export type Statement =
  | Declaration
  | InstructionSyntax
  | { readonly kind: "label"; readonly site: Site; readonly name: string }
  | { readonly kind: "targets"; readonly name: string; readonly labels: readonly string[] }
  | { readonly kind: "block"; readonly statements: readonly Statement[] };

export interface FunctionSyntax {
  readonly site: Site;
  readonly name: string;
  readonly isKernel: boolean;
  readonly results: readonly Declaration[];
  readonly parameters: readonly Declaration[];
  /** `.reqntid 128, 1` is "reqntid" with [128, 1]. */
  readonly directives: ReadonlyMap<string, readonly number[]>;
  readonly body?: readonly Statement[];
}

export interface ModuleSyntax {
  /** Such as "sm_90a". */
  readonly target: string;
  readonly variables: readonly Declaration[];
  readonly functions: ReadonlyMap<string, FunctionSyntax>;
}
