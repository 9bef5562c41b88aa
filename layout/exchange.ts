/** The cheapest way in which a tensor's elements move between threads: by shuffles, or through shared memory. */
import { memoized } from "./memoized.ts";
import { joinElements, type RegisterLayout } from "./registers.ts";
import { planShuffles, type ShufflePlan, shuffledRegister } from "./shuffles.ts";

/** The tile of `shape` at `offsets` in `from` is wanted in the layout `to`. */
export interface Exchange {
  readonly from: RegisterLayout;
  readonly to: RegisterLayout;
  readonly shape: readonly number[];
  readonly offsets: readonly number[];
  readonly elementBits: number;
}

/** `parts` neighbours along `axis` travel as one word, and `from` and `to` are the layouts of such words. */
export interface Shuffles {
  readonly axis: number;
  readonly parts: number;
  readonly from: RegisterLayout;
  readonly to: RegisterLayout;
  readonly plan: ShufflePlan;
}

export interface Route {
  readonly cycles: number;
  /** Absent for a round trip through shared memory. */
  readonly shuffles?: Shuffles;
}

/** Cycles of an SM for one warp's instruction. A word for each lane takes one, in a shuffle or in shared memory. */
export const CYCLES = { word: 1, alu: 0.5, barrier: 8 } as const;
const WORD_BITS = 32;

/** The words that a thread's elements fill. */
export function wordsOf(layout: RegisterLayout, elementBits: number): number {
  return Math.ceil((layout.size("register") * Math.max(8, elementBits)) / WORD_BITS);
}

function packings({ from, to, shape, offsets, elementBits }: Exchange): Shuffles[] {
  const counts = elementBits === 8 ? [4, 2] : elementBits === 16 ? [2] : [];
  const packed = counts.flatMap((parts) => shape.map((_, axis) => ({ axis, parts })));
  return [...packed, { axis: 0, parts: 1 }].flatMap(({ axis, parts }) => {
    const [source, result] = [from, to].map((it) => (parts === 1 ? it : joinElements(it, axis, parts)));
    const inWords = (sizes: readonly number[]): number[] =>
      sizes.map((size, at) => (at === axis ? Math.ceil(size / parts) : size));
    if (!source || !result || (parts > 1 && offsets[axis] % parts !== 0)) return [];
    const plan = planShuffles(source, result, inWords(shape), inWords(offsets));
    return plan ? [{ axis, parts, from: source, to: result, plan }] : [];
  });
}

function cyclesOf({ from, to, plan, parts }: Shuffles, elementBits: number): number {
  const bits = parts * elementBits;
  const words = Math.ceil(bits / WORD_BITS);
  const numbers = new Map<string, number>();
  let cycles = 0;
  const issue = (key: string, cost: number): number => {
    const number = numbers.get(key) ?? -1 - numbers.size;
    if (!numbers.has(key)) cycles += words * cost;
    numbers.set(key, number);
    return number;
  };
  const source = Array.from({ length: from.size("register") }, (_, register) => register);
  for (let register = 0; register < to.size("register"); register++) {
    shuffledRegister(plan, source, register, {
      select: (by, options) => issue(`${by.place}? ${options}`, (options.length - 1) * CYCLES.alu),
      // Less than a word is also unpacked before, and packed after.
      shuffle: (word, mask) => issue(`${word}^${mask}`, CYCLES.word + (bits < WORD_BITS ? CYCLES.alu : 0)),
    });
  }
  return cycles;
}

export function roundTripCycles(from: RegisterLayout, to: RegisterLayout, elementBits: number): number {
  return (wordsOf(from, elementBits) + wordsOf(to, elementBits)) * CYCLES.word + 2 * CYCLES.barrier;
}

export const cheapestRoute = memoized((exchange: Exchange): Route => {
  const { from, to, elementBits } = exchange;
  const throughShared: Route = { cycles: roundTripCycles(from, to, elementBits) };
  const [shuffles] = packings(exchange);
  const cycles = shuffles ? cyclesOf(shuffles, elementBits) : Number.POSITIVE_INFINITY;
  return cycles <= throughShared.cycles ? { cycles, shuffles } : throughShared;
});
