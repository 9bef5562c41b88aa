/** The video instructions: arithmetic on selected bytes and halves of registers, one value at a time or packed. */
import type { Decode, Decoder, InstructionTable } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import type { Operand } from "../ptx/syntax.ts";
import { clamp, laneLoop } from "./lanewise.ts";

/** Doubles hold every intermediate value exactly. */
type Operation = (a: number, b: number) => number;

const ARITHMETIC: Readonly<Record<string, Operation>> = {
  vadd: (a, b) => a + b,
  vsub: (a, b) => a - b,
  vabsdiff: (a, b) => Math.abs(a - b),
  vmin: Math.min,
  vmax: Math.max,
};

const COMPARISONS: Readonly<Record<string, Operation>> = {
  eq: (a, b) => Number(a === b),
  ne: (a, b) => Number(a !== b),
  lt: (a, b) => Number(a < b),
  le: (a, b) => Number(a <= b),
  gt: (a, b) => Number(a > b),
  ge: (a, b) => Number(a >= b),
};

const DISPUTED = "for which an H200 does not give what the ISA says";

/** Halves round away from zero. */
const average: Operation = (a, b) => (a + b + (a + b >= 0 ? 1 : 0)) >> 1;

interface Field {
  readonly shift: number;
  readonly bits: number;
}

function extract(word: number, { shift, bits }: Field, signed: boolean): number {
  const top = word << (32 - shift - bits);
  return signed ? top >> (32 - bits) : top >>> (32 - bits);
}

function insert(word: number, { shift, bits }: Field, value: number): number {
  const mask = (-1 >>> (32 - bits)) << shift;
  return (word & ~mask) | ((value << shift) & mask);
}

function saturate(value: number, bits: number, signed: boolean): number {
  return signed ? clamp(value, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1) : clamp(value, 0, 2 ** bits - 1);
}

function wrapSigned(value: number, bits: number): number {
  return Math.abs(value) < 2 ** (bits - 1) ? value : Number(BigInt.asIntN(bits, BigInt(value)));
}

function takeSigned(decoder: Decoder): boolean {
  return decoder.type("u32 s32").kind === "signed";
}

/** An operand such as `-%r1.h0`, taken apart. */
interface Selected {
  readonly register: Operand;
  /** Empty if there is none. */
  readonly selector: string;
  readonly negated: boolean;
}

function selected(decoder: Decoder, index: number, mayNegate: boolean): Selected {
  const whole = decoder.operand(index);
  const negated = mayNegate && whole.kind === "minus";
  const operand = negated ? whole.operand : whole;
  const parts = operand.kind === "name" && /^(.+)\.([bh]\d+)$/.exec(operand.name);
  return parts
    ? { register: { ...operand, name: parts[1] }, selector: parts[2], negated }
    : { register: operand, selector: "", negated };
}

/** The result and the inputs. */
function takeOperands(decoder: Decoder, count: number, mayNegate: boolean = false): Selected[] {
  const operands = Array.from({ length: count }, (_, index) =>
    selected(decoder, index, mayNegate && index > 0),
  );
  if (operands[3]?.selector) decoder.invalid("the last operand takes no selector");
  return operands;
}

function videoLoop(
  decoder: Decoder,
  operands: readonly Selected[],
  compute: (a: number, b: number, c: number) => number,
): Run {
  const [result, ...inputs] = operands.map(({ register }) => register);
  const slots = [decoder.result(result), ...inputs.map((input) => decoder.source(input))];
  const variant = operands.map(({ selector, negated }) => `${negated ? "-" : ""}${selector}`).join();
  return laneLoop(decoder, `i=${"i".repeat(inputs.length)}`, compute, slots, variant);
}

function fieldOf(decoder: Decoder, { selector }: Selected): Field {
  if (selector === "") return { shift: 0, bits: 32 };
  if (!/^(b[0-3]|h[01])$/.test(selector)) decoder.invalid(`.${selector} names no byte or half of a register`);
  const bits = selector[0] === "b" ? 8 : 16;
  return { shift: bits * Number(selector[1]), bits };
}

function scalar(decoder: Decoder, operation: Operation, dSigned: boolean): Run {
  const [aSigned, bSigned] = [takeSigned(decoder), takeSigned(decoder)];
  const saturates = decoder.flag("sat");
  const accumulates = decoder.flag("add");
  if (decoder.take("min", "max")) decoder.unsupported(`a secondary minimum or maximum, ${DISPUTED},`);
  if (selected(decoder, 0, false).selector !== "") decoder.unsupported(`a merge, ${DISPUTED},`);
  if (saturates && !dSigned) decoder.unsupported(`unsigned saturation, ${DISPUTED},`);
  const operands = takeOperands(decoder, accumulates ? 4 : 3);
  const [, aField, bField] = operands.map((operand) => fieldOf(decoder, operand));
  return videoLoop(decoder, operands, (a, b, c = 0) => {
    const exact = wrapSigned(operation(extract(a, aField, aSigned), extract(b, bField, bSigned)), 34);
    return (saturates ? saturate(exact, 32, true) : exact) + c;
  });
}

function shift(decoder: Decoder, direction: 1 | -1): Run {
  const clamps = decoder.choose({ clamp: true, wrap: false });
  const operation: Operation = (a, b) =>
    Math.floor(a * 2 ** (direction * (clamps ? Math.min(b, 32) : b & 31)));
  return scalar(decoder, operation, takeSigned(decoder));
}

function multiplyAdd(decoder: Decoder): Run {
  // The sign of the result follows from the inputs, whatever its own type says.
  const [, aSigned, bSigned] = [0, 1, 2].map(() => takeSigned(decoder));
  const plusOne = decoder.flag("po");
  const saturates = decoder.flag("sat");
  const scale = decoder.choose({ shr7: 7n, shr15: 15n }, 0n);
  const operands = takeOperands(decoder, 4, !plusOne);
  const [dField, aField, bField] = operands.map((operand) => fieldOf(decoder, operand));
  const negatesProduct = operands[1].negated !== operands[2].negated;
  const negatesAddend = operands[3].negated;
  if (dField.bits < 32) decoder.invalid("the result takes no selector");
  if (negatesProduct && negatesAddend) decoder.invalid("the product and the addend cannot both be negated");
  if (!aSigned && !bSigned && (saturates || scale))
    decoder.unsupported(`a scaled or saturated unsigned product, ${DISPUTED},`);
  return videoLoop(decoder, operands, (a, b, c) => {
    const product = BigInt(extract(a, aField, aSigned)) * BigInt(extract(b, bField, bSigned));
    const addend = negatesAddend ? -c : c;
    const sum = ((negatesProduct ? -product : product) + BigInt(addend + Number(plusOne))) >> scale;
    return saturates ? saturate(Number(sum), 32, true) : Number(BigInt.asIntN(32, sum));
  });
}

/** The parts of `a` and then `b` that a packed input takes, lowest first. */
function partsOf(decoder: Decoder, { selector }: Selected, ways: number, first: number): number[] {
  if (selector === "") return Array.from({ length: ways }, (_, index) => first + index);
  if (!(ways === 2 ? /^h[0-3]{2}$/ : /^b[0-7]{4}$/).test(selector))
    decoder.invalid(`.${selector} does not select ${ways} parts of the inputs`);
  return [...selector.slice(1)].reverse().map(Number);
}

/** The parts of a packed result that are computed. */
function maskOf(decoder: Decoder, { selector }: Selected, ways: number): number[] {
  if (selector !== "" && !(ways === 2 ? /^h1?0?$/ : /^b3?2?1?0?$/).test(selector))
    decoder.invalid(`.${selector} is no mask of ${ways} parts`);
  return [0, 1, 2, 3].slice(0, ways).filter((part) => selector === "" || selector.includes(`${part}`));
}

function packed(decoder: Decoder, ways: number, operation: Operation, dSigned: boolean): Run {
  const [aSigned, bSigned] = [takeSigned(decoder), takeSigned(decoder)];
  const accumulates = decoder.flag("add");
  const saturates = !accumulates && decoder.flag("sat");
  const operands = takeOperands(decoder, 4);
  const mask = maskOf(decoder, operands[0], ways);
  const aParts = partsOf(decoder, operands[1], ways, 0);
  const bParts = partsOf(decoder, operands[2], ways, ways);
  const bits = 32 / ways;
  const fields = Array.from({ length: ways }, (_, index): Field => ({ shift: bits * index, bits }));
  const read = (a: number, b: number, part: number, signed: boolean): number =>
    extract(part < ways ? a : b, fields[part % ways], signed);
  return videoLoop(decoder, operands, (a, b, c) => {
    let result = c;
    for (const index of mask) {
      const value = operation(read(a, b, aParts[index], aSigned), read(a, b, bParts[index], bSigned));
      if (accumulates) result += value;
      else result = insert(result, fields[index], saturates ? saturate(value, bits, dSigned) : value);
    }
    return result;
  });
}

export const VIDEO_INSTRUCTIONS: InstructionTable = {
  ...Object.fromEntries([
    ...Object.entries(ARITHMETIC).map(([name, operation]): [string, Decode] => [
      name,
      (decoder) => scalar(decoder, operation, takeSigned(decoder)),
    ]),
    ...Object.entries({ ...ARITHMETIC, vavrg: average }).flatMap(([name, operation]) =>
      [2, 4].map((ways): [string, Decode] => [
        `${name}${ways}`,
        (decoder) => packed(decoder, ways, operation, takeSigned(decoder)),
      ]),
    ),
  ]),
  vshl: (decoder) => shift(decoder, 1),
  vshr: (decoder) => shift(decoder, -1),
  vmad: multiplyAdd,
  vset: (decoder) => scalar(decoder, decoder.choose(COMPARISONS), false),
  vset2: (decoder) => packed(decoder, 2, decoder.choose(COMPARISONS), false),
  vset4: (decoder) => packed(decoder, 4, decoder.choose(COMPARISONS), false),
};
