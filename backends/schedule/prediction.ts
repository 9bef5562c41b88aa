/** From an iteration's work to its time. */

import type { Rates } from "../../targets/rates.ts";
import type { Work } from "./costs.ts";

/** Units share issue slots, registers and power, so each of the others adds this much of its time to the busiest. */
const CONTENTION = 0.2;

/** Units that are this close to the busiest are named with it: the counts are no finer. */
const TIE = 0.01;

export interface Prediction {
  readonly bound: string;
  readonly cycles: number;
}

/** The cycles for which each unit of the SM itself is busy. */
export function unitsOf({ tensor, shared, alu, sfu }: Work): Record<string, number> {
  return { "tensor cores": tensor, "shared memory": shared, ALU: alu, SFU: sfu };
}

/** Whether CTAs find each other's loads in L2 depends on the sizes at run time, so both cases are worked out. */
export function memoriesOf({ loaded, stored }: Work, rates: Rates): Record<"L2" | "DRAM", number> {
  return { L2: (loaded + stored) / rates.l2Bytes, DRAM: (loaded + stored) / rates.dramBytes };
}

export function predict(work: Work, rates: Rates, source: "L2" | "DRAM"): Prediction {
  const units = Object.entries(unitsOf(work));
  const [[, most], ...others] = units.toSorted(([, a], [, b]) => b - a);
  const bound =
    units.flatMap(([unit, busy]) => (busy > (1 - TIE) * most ? unit : [])).join(" and ") || units[0][0];
  const cycles = others.reduce((sum, [, busy]) => sum + CONTENTION * busy, most);
  const memory = memoriesOf(work, rates)[source];
  return memory > cycles ? { bound: source, cycles: memory } : { bound, cycles };
}
