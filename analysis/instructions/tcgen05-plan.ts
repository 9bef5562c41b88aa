/** Whether `tcgen05.mma` can compute an MMA, and with which instructions. */

import { K_STEP_BYTES, type MmaTypes, mmaTypes } from "../../dialects/nvgpu/mma-types.ts";
import { gcd } from "../../numerics/index.ts";
import type { IndexFacts } from "../index-facts.ts";
import { blockObjection } from "../tmem/access-plan.ts";
import { rowsPerBlock } from "../tmem/cells.ts";
import { asTmemBuffer } from "../tmem/columns.ts";
import {
  depthOf,
  type MatrixOperand,
  type MmaProblem,
  majors,
  operandsObjection,
  pieces,
} from "./matrix-operand.ts";
import { misalignment } from "./offsets.ts";

const MAX_COLUMNS = 256;

export interface MmaOptions {
  readonly pair?: boolean;
  readonly scaled?: boolean;
}

export interface MmaPlan {
  readonly types: MmaTypes;
  /** The rows of one instruction in one block. */
  readonly rows: 64 | 128;
  /** The start and width of each instruction among D's columns. */
  readonly columns: readonly (readonly [number, number])[];
  /** Absent when A is in TMEM. */
  readonly a?: MatrixOperand;
  readonly b: MatrixOperand;
}

/** What N must be a multiple of, by the stricter of the ISA and CuTe. */
function columnStep(product: MmaProblem, types: MmaTypes, rows: number, pair: boolean): number {
  const fromTmem = product.a?.space !== "shared";
  const wide =
    types.d === "s32" || (types.inputBytes === 1 && majors(product).b === "mn") || (fromTmem && rows === 128);
  return (wide ? 16 : 8) * (pair ? 2 : 1);
}

/** An A or D without a region stands for a TMEM buffer of its own shape, as instruction choice would make. */
export function planMma(
  product: MmaProblem,
  { pair = false, scaled = false }: MmaOptions = {},
): MmaPlan | string {
  const { m, n, k, elements } = product;
  const types = mmaTypes(elements.a, elements.b, elements.d);
  if (typeof types === "string") return types;
  if (types.d === "f16" && !product.d)
    return "tcgen05.mma is chosen for accumulators of f32 or i32, not of f16";
  if (!product.b) return "tcgen05.mma reads B from shared memory";
  const rows = rowsPerBlock(product.d?.shape ?? [m, n]);
  if (m % rows !== 0) return `tcgen05.mma needs M to be a multiple of ${rows}, but it is ${m}`;
  if (rows === 64 && (pair || scaled)) {
    return `tcgen05.mma ${pair ? "on a pair" : "with scales"} needs a multiple of 128 rows in each block's D`;
  }
  if (rows === 64 && product.sparse)
    return "a sparse tcgen05.mma needs a multiple of 128 rows in each block's D";
  const stepN = columnStep(product, types, rows, pair);
  if (n % stepN !== 0) return `this form of tcgen05.mma needs N to be a multiple of ${stepN}, but it is ${n}`;
  if (pair && n > MAX_COLUMNS) return `tcgen05.mma on a pair takes N up to ${MAX_COLUMNS}, but it is ${n}`;
  const stepK = depthOf(product);
  if (k % stepK !== 0)
    return `tcgen05.mma needs K to be a multiple of ${stepK} for ${elements.a}, but it is ${k}`;
  const major = majors(product);
  const sharedA = product.a?.space === "shared" ? product.a : undefined;
  if (!sharedA && types.a === "e2m1") return "tcgen05.mma takes fp4 only from shared memory";
  if (!sharedA && major.a === "mn") return "tcgen05.mma cannot transpose an A that is in TMEM";
  if (!sharedA && product.a && rowsPerBlock(product.a.shape) !== rows) {
    return `A and D must use TMEM's lanes alike, but only one of their buffers has a multiple of 128 rows`;
  }
  const a = sharedA && { name: "A", region: sharedA, major: major.a, step: m > rows ? rows : 0 };
  const isFolded = product.d !== undefined && asTmemBuffer(product.d.buffer.type).folded;
  if (isFolded && !sharedA) return "a folded D needs its A in shared memory";
  const width = isFolded && n === product.d?.shape.at(-1) ? n / 2 : n;
  const columns = pieces(n, width).flatMap(([first]) =>
    pieces(width, MAX_COLUMNS).map(([start, size]) => [first + start, size] as const),
  );
  const b = {
    name: "B",
    region: product.b,
    major: major.b,
    step: columns.reduce((step, [start]) => gcd(step, start), 0),
    isDeep: product.sparse,
  };
  return { types, rows, columns, a, b };
}

/** What is wrong with where A and D lie in TMEM. Both start at a multiple of 32 bytes. */
export function tmemOperandsObjection(
  { a, d }: MmaProblem,
  plan: MmaPlan,
  facts: IndexFacts,
): string | undefined {
  const operands = [
    ["A", plan.a ? undefined : a, K_STEP_BYTES / plan.types.inputBytes],
    ["D", d, K_STEP_BYTES / 4],
  ] as const;
  for (const [name, region, multiple] of operands) {
    if (!region) continue;
    const column = region.shape.length - 1;
    if (region.kept[0] !== column - 1)
      return `${name} must lie in the last two axes of ${region.buffer.type}`;
    const objection =
      blockObjection(name, region, facts) ?? misalignment(name, region, column, multiple, facts);
    if (objection) return objection;
  }
  return undefined;
}

/** Why instruction choice should not give an MMA to `tcgen05.mma`, if it should not. */
export function tcgen05Objection(
  product: MmaProblem,
  facts: IndexFacts,
  options?: MmaOptions,
): string | undefined {
  const plan = planMma(product, options);
  if (typeof plan === "string") return plan;
  if (plan.types.a === "tf32" && [plan.a, plan.b].some((operand) => operand?.major === "mn")) {
    return "f32 whose K is not contiguous needs a swizzle that other users of its buffer might not take";
  }
  return tmemOperandsObjection(product, plan, facts) ?? operandsObjection([plan.a, plan.b], facts);
}
