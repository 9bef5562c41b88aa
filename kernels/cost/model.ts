/** The cost model: a grid takes as long as its waves of CTAs, its bytes or the power limit need. Times are in microseconds. */
import { type Feature, type TargetName, targets } from "../../targets/index.ts";
import { type Rates, rates } from "../../targets/rates.ts";
import type { constants } from "./constants.ts";
import { ceilDiv, difference, type Formula, max, min, overlap, product, quotient, sum } from "./formula.ts";

export const SMS: Formula = "multiprocessors";

export const constant = (name: keyof typeof constants): Formula => name;

/** Two units that work at once. */
export function overlapped(a: Formula, b: Formula): Formula {
  return overlap(a, b, constant("interference"));
}

export interface Mma {
  readonly m: number;
  readonly n: number;
  readonly k: number;
  /** Of an input element. */
  readonly bytes: number;
  /** A comes from registers, and not from shared memory. */
  readonly fromRegisters?: boolean;
}

export interface GridWork {
  readonly ctas: Formula;
  /** For which one CTA keeps an SM busy. */
  readonly cycles: Formula;
  readonly dramBytes: Formula;
  /** That all CTAs together ask of L2. */
  readonly l2Bytes?: Formula;
  /** For which all CTAs together keep their SMs busy. */
  readonly busyCycles?: Formula;
  /** Most of its bytes leave L2 first, and so push nothing out. */
  readonly evictsFirst?: boolean;
}

/** What variants and their costs may ask of the target. */
export class Chip {
  readonly rates: Rates;
  /** Whether a CTA gets well over the 100 KiB of shared memory of the smaller chips. */
  readonly isRoomy: boolean;
  readonly sharedBytes: number;

  constructor(readonly target: TargetName) {
    this.rates = rates[target];
    this.sharedBytes = targets[target].sharedBytesPerSm;
    this.isRoomy = targets[target].sharedBytesPerBlock > 128 * 1024;
  }

  has(feature: Feature): boolean {
    return targets[this.target].features.has(feature);
  }

  /** For one CTA to move this much between L2 and its SM. */
  transferCycles(bytes: Formula): Formula {
    return product(bytes, 1 / this.rates.l2Bytes, constant("l2Slowdown"));
  }

  /** Of the tensor cores, or of their reads of shared memory if those take longer. */
  mmaCycles(mmas: readonly Mma[]): number {
    const { tensorFlops, sharedBytes } = this.rates;
    // Each group of this many rows reads all of B.
    const rows = this.has("tcgen05") ? 128 : 64;
    let [tensor, reads] = [0, 0];
    for (const { m, n, k, bytes, fromRegisters } of mmas) {
      const groups = Math.ceil(m / rows);
      tensor += (groups * rows * n * k * bytes) / tensorFlops;
      reads += (((fromRegisters ? 0 : m) + groups * n) * k * bytes) / sharedBytes;
    }
    return Math.max(tensor, reads);
  }

  /** Of one load from DRAM. */
  latencyCycles(): Formula {
    return product(constant("latency"), 1000 * this.rates.gigahertz);
  }

  microseconds(cycles: Formula): Formula {
    return quotient(cycles, 1000 * this.rates.gigahertz);
  }

  /** For an even share of this many cycles in each SM. */
  #spread(cycles: Formula): Formula {
    return this.microseconds(quotient(cycles, SMS));
  }

  #gridTime(
    { ctas, cycles, dramBytes, l2Bytes, busyCycles, evictsFirst }: GridWork,
    isFirst: boolean,
  ): Formula {
    const inWaves = this.microseconds(product(ceilDiv(ctas, SMS), cycles));
    const inL2 = this.#spread(product(l2Bytes ?? 0, constant("tileLoadSlowdown"), 1 / this.rates.l2Bytes));
    const transfer = this.#spread(product(dramBytes, constant("dramSlowdown"), 1 / this.rates.dramBytes));
    const pushedOut = min(1, quotient(dramBytes, product(1e6, constant("l2Megabytes"))));
    const inDram =
      isFirst && !evictsFirst ? sum(transfer, product(pushedOut, constant("writeBack"))) : transfer;
    const atFullClock = overlapped(l2Bytes ? overlapped(inWaves, inL2) : inWaves, inDram);
    if (!busyCycles) return atFullClock;
    const energy = sum(
      product(this.#spread(busyCycles), constant("smPower")),
      product(inL2, constant("l2Power")),
      product(transfer, constant("dramPower")),
    );
    return max(atFullClock, difference(energy, constant("burst")));
  }

  /** Of grids that run one after another. */
  time(...grids: GridWork[]): Formula {
    return sum(
      ...grids.flatMap((grid, i) => [
        constant(i === 0 ? "launch" : "nextLaunch"),
        this.#gridTime(grid, i === 0),
      ]),
    );
  }
}
