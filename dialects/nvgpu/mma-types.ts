/** The element types that tensor cores multiply. */

import { bf16, f4E2M1FN, f8E4M3FN, f8E5M2, f8E8M0FNU, f16, f32, i8, i32, type Type } from "../../ir/index.ts";

export type MmaInput = "f16" | "bf16" | "tf32" | "e4m3" | "e5m2" | "e2m1" | "s8";
export type MmaSum = "f16" | "f32" | "s32";

export interface MmaTypes {
  readonly a: MmaInput;
  readonly b: MmaInput;
  readonly d: MmaSum;
  readonly inputBytes: number;
}

/** Every instruction sums this many bytes of each row of A. */
export const K_STEP_BYTES = 32;

interface Input {
  readonly name: MmaInput;
  readonly bytes: number;
  readonly sums: readonly MmaSum[];
}

const inputs = new Map<Type, Input>([
  [f16, { name: "f16", bytes: 2, sums: ["f32", "f16"] }],
  [bf16, { name: "bf16", bytes: 2, sums: ["f32"] }],
  [f32, { name: "tf32", bytes: 4, sums: ["f32"] }],
  [f8E4M3FN, { name: "e4m3", bytes: 1, sums: ["f32", "f16"] }],
  [f8E5M2, { name: "e5m2", bytes: 1, sums: ["f32", "f16"] }],
  [f4E2M1FN, { name: "e2m1", bytes: 0.5, sums: ["f32"] }],
  [i8, { name: "s8", bytes: 1, sums: ["s32"] }],
]);

const sums = new Map<Type, MmaSum>([
  [f16, "f16"],
  [f32, "f32"],
  [i32, "s32"],
]);

export function isFp8(input: MmaInput): boolean {
  return input === "e4m3" || input === "e5m2";
}

/** The instruction's names for the types of A, B and D, or why no tensor core takes them. */
export function mmaTypes(a: Type, b: Type, d: Type): MmaTypes | string {
  const [left, right, sum] = [inputs.get(a), inputs.get(b), sums.get(d)];
  if (
    left &&
    right &&
    sum &&
    left.sums.includes(sum) &&
    (a === b || (isFp8(left.name) && isFp8(right.name)))
  ) {
    return { a: left.name, b: right.name, d: sum, inputBytes: left.bytes };
  }
  return `tensor cores cannot multiply ${a} by ${b} into ${d}`;
}

/** How many values of k a tensor core multiplies by one scale, for these inputs and scales of this type. */
export function scaleSpan(input: Type, scale: Type): number {
  return input === f4E2M1FN && scale === f8E4M3FN ? 16 : 32;
}

/** Why no tensor core applies such scales, of which there is one for each `span` values of k, to such inputs. */
export function scalingObjection(
  { a, d }: MmaTypes,
  scales: readonly Type[],
  spans: readonly number[],
): string | undefined {
  const isFp4 = a === "e2m1";
  const [scale] = scales;
  const isKnown =
    (isFp4 || isFp8(a)) && d === "f32" && (scale === f8E8M0FNU || (isFp4 && scale === f8E4M3FN));
  const wanted = scaleSpan(isFp4 ? f4E2M1FN : f8E4M3FN, scale);
  if (isKnown && scales.length === 2 && scales[1] === scale && spans.every((span) => span === wanted))
    return undefined;
  return `tensor cores scale both operands: fp8 or fp4 by an ${f8E8M0FNU} for each 32 values, or fp4 by an ${f8E4M3FN} for each 16`;
}
