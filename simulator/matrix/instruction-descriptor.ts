/** The 32-bit instruction descriptor of tcgen05.mma. */
import { type ElementName, type ElementType, elementType } from "./elements.ts";
import type { AccumulatorName } from "./product.ts";

export interface MmaKind {
  readonly k: number;
  /** The types of A and B, by their codes. */
  readonly types: Readonly<Record<number, ElementName>>;
  readonly accumulators: readonly AccumulatorName[];
  readonly blockScaled: boolean;
}

const NARROW_FLOATS = { 0: "e4m3", 1: "e5m2", 3: "e2m3", 4: "e3m2", 5: "e2m1" } as const;

export const MMA_KINDS: Readonly<Record<string, MmaKind>> = {
  "kind::f16": { k: 16, types: { 0: "f16", 1: "bf16" }, accumulators: ["f16", "f32"], blockScaled: false },
  "kind::tf32": { k: 8, types: { 2: "tf32" }, accumulators: ["f32"], blockScaled: false },
  "kind::f8f6f4": { k: 32, types: NARROW_FLOATS, accumulators: ["f16", "f32"], blockScaled: false },
  "kind::i8": { k: 32, types: { 0: "u8", 1: "s8" }, accumulators: ["s32"], blockScaled: false },
  "kind::mxf8f6f4": { k: 32, types: NARROW_FLOATS, accumulators: ["f32"], blockScaled: true },
  "kind::mxf4": { k: 64, types: { 1: "e2m1" }, accumulators: ["f32"], blockScaled: true },
  "kind::mxf4nvf4": { k: 64, types: { 1: "e2m1" }, accumulators: ["f32"], blockScaled: true },
};

/** What the instruction's text says. */
export interface MmaForm {
  readonly kind: MmaKind;
  readonly groupSize: number;
  readonly weightStationary: boolean;
  readonly aInTmem: boolean;
  readonly sparse: boolean;
  readonly shiftsA: boolean;
  /** The stored elements of a row of A that share a scale; 0 without block scaling. */
  readonly scaledRun: number;
  /** sm_103's 4-bit kinds can take 96 elements of K. */
  readonly hasLongK: boolean;
}

export interface MmaOperand {
  readonly type: ElementType;
  readonly mnMajor: boolean;
  /** The byte of a tensor memory cell at which its scales start. */
  readonly scaleId: number;
}

export interface MmaShape {
  /** Of the whole pair, if there is one. */
  readonly m: number;
  readonly n: number;
  /** The elements that are stored of a row of A. */
  readonly k: number;
  readonly scalesPerRow: number;
  readonly a: MmaOperand;
  readonly b: MmaOperand;
  readonly accumulator: AccumulatorName;
  readonly negates: boolean;
  readonly saturates: boolean;
  readonly scalesArePowers: boolean;
  readonly sparsitySelector: number;
}

const ACCUMULATORS: readonly AccumulatorName[] = ["f16", "f32", "s32"];

function shapeProblem(
  { kind, groupSize, weightStationary, sparse, shiftsA }: MmaForm,
  { m, n, k, b, accumulator }: MmaShape,
): string | undefined {
  const fillsLanes = kind.blockScaled && (groupSize === 1 || sparse || k !== kind.k);
  let rows = fillsLanes ? [128 * groupSize] : [64 * groupSize, 128 * groupSize];
  if (shiftsA) rows = rows.filter((count) => count >= 128);
  if (weightStationary) rows = [32, 64, 128];
  if (!rows.includes(m)) return `M is ${m}, not ${rows.join(" or ")}`;
  const widths = sparse ? [64, 128] : [64, 128, 256];
  if (weightStationary) return widths.includes(n) ? undefined : `N is ${n}, not ${widths.join(" or ")}`;
  const isInteger = accumulator === "s32";
  if (isInteger && groupSize === 1 && !b.mnMajor && (n === 8 || n === 24)) return undefined;
  const step = groupSize * (isInteger || (b.mnMajor && b.type.bits === 8) ? 16 : 8);
  return n >= step && n <= 256 && n % step === 0
    ? undefined
    : `N is ${n}, not a multiple of ${step} up to 256`;
}

function typeProblem(
  { kind, aInTmem, scaledRun }: MmaForm,
  { a, b, accumulator, negates, saturates, scalesArePowers, scalesPerRow }: MmaShape,
): string | undefined {
  if (!kind.accumulators.includes(accumulator)) return "the type of D does not suit the kind";
  if (kind.k === 16 && (a.type !== b.type || (accumulator === "f16" && a.type.name !== "f16")))
    return `${a.type.name} x ${b.type.name} cannot give ${accumulator}`;
  if (accumulator === "s32" ? negates : saturates)
    return "negation is for floats, and saturation for integers";
  if (aInTmem && a.mnMajor) return "an A in tensor memory must be K-major";
  if ([a, b].some(({ type, mnMajor }) => mnMajor && type.bits < 8))
    return "a 4- or 6-bit operand must be K-major";
  if (!kind.blockScaled) return undefined;
  if (!scalesArePowers && scaledRun !== 16) return "ue4m3 scales need four to a row";
  const step = scalesPerRow & -scalesPerRow;
  return a.scaleId % step || b.scaleId % step ? `a scale id is no multiple of ${step}` : undefined;
}

/** The fields, or what is wrong with them. */
export function decodeInstructionDescriptor(word: number, form: MmaForm): MmaShape | string {
  const field = (low: number, width: number): number => (word >>> low) & (2 ** width - 1);
  const { blockScaled, types } = form.kind;
  if (field(2, 1) !== Number(form.sparse)) return `the sparse bit is ${form.sparse ? "not set" : "set"}`;
  const reserved = blockScaled ? 0x8000004b : form.weightStationary ? 0x20800040 : 0xe0800040;
  const isLong = form.hasLongK && field(31, 1) === 1;
  const k = isLong ? 96 : form.kind.k;
  if ((isLong ? word & 0x7fffffff : word) & reserved) return "reserved bits are set";
  const [aType, bType] = [types[field(7, 3)], types[field(10, 3)]];
  if (!aType || !bType)
    return `the type codes ${field(7, 3)} and ${field(10, 3)} of A and B do not suit the kind`;
  const shape: MmaShape = {
    m: field(24, 5) << 4,
    n: field(17, 6) << 3,
    k,
    scalesPerRow: blockScaled ? k / form.scaledRun : 0,
    a: { type: elementType(aType), mnMajor: field(15, 1) === 1, scaleId: field(29, 2) },
    b: { type: elementType(bType), mnMajor: field(16, 1) === 1, scaleId: field(4, 2) },
    accumulator: blockScaled ? "f32" : ACCUMULATORS[field(4, 2)],
    negates: field(13, 1) !== field(14, 1),
    saturates: field(3, 1) === 1,
    scalesArePowers: field(23, 1) === 1,
    sparsitySelector: field(0, 2),
  };
  return shapeProblem(form, shape) ?? typeProblem(form, shape) ?? shape;
}
