/** The launch plan's scalar operations. */

import {
  type ComputeStep,
  dividesIntegers,
  type OperationName,
  operandSignedness,
} from "../backends/plan/format.ts";
import {
  ceilDivide,
  type ElementName,
  elementBits,
  elementCodec,
  floorDivide,
  type Scalar,
} from "../numerics/index.ts";
import { LaunchError } from "./errors.ts";

type Operation = (operands: readonly Scalar[], type: ElementName) => Scalar | boolean;

function integers(compute: (a: bigint, b: bigint) => bigint | boolean): Operation {
  return ([a, b = 0n]) => compute(BigInt(a), BigInt(b));
}

function floats(compute: (a: number, b: number) => number | boolean): Operation {
  return ([a, b]) => compute(Number(a), Number(b));
}

// Operands arrive as the operation reads them, so one function serves both signednesses.
const divide = integers((a, b) => a / b);
const remainder = integers((a, b) => a % b);
const minimum: Operation = (operands) => operands[operands[0] < operands[1] ? 0 : 1];
const maximum: Operation = (operands) => operands[operands[0] > operands[1] ? 0 : 1];
const shiftRight = integers((a, b) => a >> (b & 63n));
const first: Operation = ([a]) => a;
const less: Operation = ([a, b]) => a < b;
const atMost: Operation = ([a, b]) => a <= b;
const greater: Operation = ([a, b]) => a > b;
const atLeast: Operation = ([a, b]) => a >= b;
const equal: Operation = ([a, b]) => a === b;
const unequal: Operation = ([a, b]) => a !== b;

function saturate(value: number, bits: number): bigint {
  const limit = 1n << BigInt(bits - 1);
  if (Number.isNaN(value)) return 0n;
  return value >= limit ? limit - 1n : value <= -limit ? -limit : BigInt(Math.trunc(value));
}

/** A double on the way to an f32 would round twice, so the bits that it lacks become one sticky bit. */
const toFloat: Operation = ([a], type) => {
  const value = BigInt(a);
  const isWide = type === "f32" && (value >= 2n ** 53n || value <= -(2n ** 53n));
  return Number(isWide && value & 0xfffn ? (value & ~0xfffn) | 0x800n : value);
};

const operations: Record<OperationName, Operation> = {
  addi: integers((a, b) => a + b),
  subi: integers((a, b) => a - b),
  muli: integers((a, b) => a * b),
  andi: integers((a, b) => a & b),
  ori: integers((a, b) => a | b),
  xori: integers((a, b) => a ^ b),
  shli: integers((a, b) => a << (b & 63n)),
  shrsi: shiftRight,
  shrui: shiftRight,
  divsi: divide,
  divui: divide,
  ceildivsi: integers(ceilDivide),
  ceildivui: integers(ceilDivide),
  floordivsi: integers(floorDivide),
  remsi: remainder,
  remui: remainder,
  minsi: minimum,
  minui: minimum,
  maxsi: maximum,
  maxui: maximum,
  eq: equal,
  ne: unequal,
  slt: less,
  ult: less,
  sle: atMost,
  ule: atMost,
  sgt: greater,
  ugt: greater,
  sge: atLeast,
  uge: atLeast,
  castsi: first,
  castui: first,
  addf: floats((a, b) => a + b),
  subf: floats((a, b) => a - b),
  mulf: floats((a, b) => a * b),
  divf: floats((a, b) => a / b),
  negf: floats((a) => -a),
  castf: first,
  oeqf: equal,
  onef: floats((a, b) => a < b || a > b),
  ueqf: floats((a, b) => !(a < b || a > b)),
  unef: unequal,
  oltf: less,
  olef: atMost,
  ogtf: greater,
  ogef: atLeast,
  sitofp: toFloat,
  uitofp: toFloat,
  fptosi: ([a], type) => saturate(Number(a), elementBits(type)),
  select: ([condition, a, b]) => (condition ? a : b),
};

export function compute({ operation, type, from }: ComputeStep, operands: readonly Scalar[]): Scalar {
  const signedness = operandSignedness(operation);
  const reinterpret = signedness === "signed" ? BigInt.asIntN : BigInt.asUintN;
  const read = signedness ? operands.map((value) => reinterpret(elementBits(from), BigInt(value))) : operands;
  if (dividesIntegers(operation) && read[1] === 0n) throw new LaunchError("the host part divides by zero");
  const result = operations[operation](read, type);
  return elementCodec(type).fit(typeof result === "boolean" ? BigInt(result) : result);
}
