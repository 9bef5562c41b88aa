/**
 * Turns a function of one lane's values into a loop over a warp.
 *
 * Each form of instruction gets its own copy of the loop, compiled from the templates below, so that the
 * JavaScript engine can inline the function into it. No text of the PTX reaches the generated code.
 */
import { B16, B32, B64, type Decoder, F32 } from "../program/decoder.ts";
import { type Run, SLOT } from "../program/program.ts";
import { type ScalarType, scalarType } from "../ptx/syntax.ts";

/** A function with an `l` result returns the low word and leaves the high word here. */
export const HIGH = new Int32Array(1);

const double = new Float64Array(1);
const halves = new Int32Array(double.buffer);

export function doubleOf(low: number, high: number): number {
  halves[0] = low;
  halves[1] = high;
  return double[0];
}

/** The low word; the high one goes to HIGH. */
export function wordsOfDouble(value: number): number {
  double[0] = value;
  HIGH[0] = halves[1];
  return halves[0];
}

export function bigintOf(low: number, high: number): bigint {
  return (BigInt(high) << 32n) | BigInt(low >>> 0);
}

export function wordsOfBigint(value: bigint): number {
  HIGH[0] = Number(BigInt.asIntN(32, value >> 32n));
  return Number(BigInt.asIntN(32, value));
}

/** How a slot `$` is read for lane `l`, and how the result `r` is written to slot `d`. */
interface Codec {
  readonly type: ScalarType;
  readonly read: string;
  readonly write: string;
}

const PAIR = `I[$+l],I[$+${SLOT}+l]`;
const WRITE_PAIR = (low: string): string => `I[d+l]=${low};I[d+${SLOT}+l]=HIGH[0];`;

const CODECS: Readonly<Record<string, Codec>> = {
  /** 32 bits, signed and unsigned. */
  i: { type: B32, read: "I[$+l]", write: "I[d+l]=r;" },
  u: { type: B32, read: "I[$+l]>>>0", write: "I[d+l]=r;" },
  /** 16 bits, signed and unsigned. The upper half of a 16-bit register is arbitrary. */
  s: { type: B16, read: "I[$+l]<<16>>16", write: "I[d+l]=r;" },
  h: { type: B16, read: "I[$+l]&65535", write: "I[d+l]=r;" },
  b: { type: scalarType("b8"), read: "I[$+l]&255", write: "I[d+l]=r;" },
  /** f32: the result is rounded to nearest, and NaN becomes the GPU's. */
  f: { type: F32, read: "F[$+l]", write: "if(r===r)F[d+l]=r;else I[d+l]=2147483647;" },
  d: { type: scalarType("f64"), read: `doubleOf(${PAIR})`, write: WRITE_PAIR("wordsOfDouble(r)") },
  /** 64 bits as two arguments, low word first. */
  l: { type: B64, read: PAIR, write: WRITE_PAIR("r") },
  /** 64 bits as a bigint, signed and unsigned. */
  S: { type: B64, read: `bigintOf(${PAIR})`, write: WRITE_PAIR("wordsOfBigint(r)") },
  U: { type: B64, read: `BigInt.asUintN(64,bigintOf(${PAIR}))`, write: WRITE_PAIR("wordsOfBigint(r)") },
  /** A predicate: 0 or 1 as an argument, anything truthy as a result. */
  p: { type: scalarType("pred"), read: "(P[$>>1]>>>l^$)&1", write: "if(r)bits|=1<<l;" },
};

export type LaneFunction = (...values: never[]) => number | bigint | boolean;
type LoopFactory = (...slots: number[]) => Run;

const loops = new Map<string, LoopFactory>();

function compileLoop(signature: string, compute: LaneFunction): LoopFactory {
  const [result, , ...inputs] = signature;
  const names = inputs.map((_, index) => `a${index}`);
  const values = inputs.map((codec, index) => CODECS[codec].read.replaceAll("$", names[index]));
  const body = `{const r=compute(${values.join()});${CODECS[result].write}}`;
  const source = `// loop ${loops.size}
    return (d,${names.join()}) => (warp, mask) => {
      const I=warp.ints, F=warp.floats, P=warp.predicates;
      let bits=0;
      if (mask===-1) for (let l=0; l<32; l++) ${body}
      else for (let m=mask; m!==0; m&=m-1) { const l=31-Math.clz32(m&-m); ${body} }
      ${result === "p" ? "P[d>>1]=P[d>>1]&~mask|bits;" : ""}
    };`;
  const scope = { compute, HIGH, doubleOf, wordsOfDouble, bigintOf, wordsOfBigint };
  return new Function(...Object.keys(scope), source)(...Object.values(scope));
}

/**
 * `signature` is the result's codec, `=`, and a codec for each input. `compute` may depend on nothing but
 * the opcode, the signature and `variant`, since all such instructions share one loop.
 */
export function laneLoop(
  decoder: Decoder,
  signature: string,
  compute: LaneFunction,
  slots: readonly number[],
  variant: string = "",
): Run {
  const key = `${decoder.syntax.opcode} ${signature} ${variant}`;
  const factory = loops.get(key) ?? compileLoop(signature, compute);
  loops.set(key, factory);
  return factory(...slots);
}

export function inputSlot(decoder: Decoder, codec: string, index: number): number {
  return codec === "p" ? decoder.predicate(index) : decoder.source(index, CODECS[codec].type);
}

/** An instruction whose operands are, in order, the result and the inputs of `signature`. */
export function lanewise(decoder: Decoder, signature: string, compute: LaneFunction): Run {
  const [result, , ...inputs] = signature;
  const slots = inputs.map((codec, index) => inputSlot(decoder, codec, index + 1));
  const target = result === "p" ? decoder.predicateResult(0) : decoder.result(0, CODECS[result].type);
  return laneLoop(decoder, signature, compute, [target, ...slots]);
}

/** The codec that gives an integer type's value: a number, or for 64 bits a bigint. */
export function integerCodec({ bits, kind }: ScalarType): string {
  const signed = kind === "signed";
  return bits === 64 ? (signed ? "S" : "U") : bits === 32 ? (signed ? "i" : "u") : signed ? "s" : "h";
}

export function inSequence(...runs: readonly Run[]): Run {
  if (runs.length === 1) return runs[0];
  return (warp, mask) => {
    for (const run of runs) run(warp, mask);
  };
}

export function clamp(value: number, minimum: number, maximum: number): number {
  return Math.min(Math.max(value, minimum), maximum);
}

export function saturate32(value: number): number {
  return clamp(value, -(2 ** 31), 2 ** 31 - 1);
}
