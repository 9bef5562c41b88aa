/** The rules for all the calls that have a counterpart. Any other is refused by its name. */
import { atomicRules } from "./atomics.ts";
import { barrierRules } from "./barriers.ts";
import { copyRules } from "./copies.ts";
import { mathRules } from "./math.ts";
import { mmaRules } from "./mmas.ts";
import { programRules } from "./program.ts";
import { reductionRules } from "./reductions.ts";
import type { CallRule } from "./rule.ts";
import { scaledMmaRules } from "./scaled-mmas.ts";
import { warpMmaRules } from "./warp-mmas.ts";
import { warpRules } from "./warps.ts";

export const callRules: ReadonlyMap<string, CallRule> = new Map(
  [
    atomicRules,
    barrierRules,
    copyRules,
    mathRules,
    mmaRules,
    programRules,
    reductionRules,
    scaledMmaRules,
    warpMmaRules,
    warpRules,
  ].flatMap(Object.entries),
);
