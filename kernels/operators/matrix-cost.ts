/** How long a grid of matrix-tiles.ts takes. */
import {
  atMost,
  ceilDiv,
  difference,
  type Formula,
  floorDiv,
  max,
  min,
  product,
  quotient,
  sum,
} from "../cost/formula.ts";
import { type Chip, constant, overlapped, SMS } from "../cost/model.ts";
import { stepAlongK } from "../product.ts";
import type { MatrixTiles } from "./matrix-tiles.ts";
import type { Pins } from "./operator.ts";
import type { Element } from "./signature.ts";

/** The extents of a product: `batch` times MxK by KxN. */
export interface MatrixSizes {
  readonly batch?: Formula;
  readonly M?: Formula;
  readonly N?: Formula;
  readonly K?: Formula;
}

export interface MatrixWork extends MatrixSizes {
  /** Of an element of A, B and C. */
  readonly bytes: readonly [number, number, number];
  /** From and to DRAM, if that is not each of the three once. */
  readonly dramBytes?: Formula;
  /** For which an iteration keeps its busiest unit busy. */
  readonly cycles: Formula;
  /** That it takes if its units wait for each other, and no other CTA on the SM fills the gaps. */
  readonly cyclesAlone?: Formula;
  readonly step: number;
}

/** The fewest iterations that the compiler gives a part of a split loop. */
const LEAST_SPLIT_ITERATIONS = 16;

/** CTAs that share loads, along M and along N. */
function clusterShape(chip: Chip, pins: Pins): [number, number] {
  const ctas = chip.has("multicast") ? Number(pins.multicast ?? 2) : 1;
  return pins["multicast-axis"] === 1 ? [1, ctas] : [ctas, 1];
}

/** The scheduler's defaults: the deepest ring with and without a producer, and the rows in a group of tiles. */
const [PRODUCER_STAGES, SOFTWARE_STAGES, GROUP_ROWS] = [8, 3, 2048];
/** For barriers and staged stores. */
const SPARE_SHARED_BYTES = 9 * 1024;

/** For one step along K, with elements of so many bytes in both factors. */
export function stepCycles(
  { tileM, tileN, swap }: MatrixTiles,
  chip: Chip,
  step: number,
  bytes: number,
): number {
  const [m, n] = swap ? [tileN, tileM] : [tileM, tileN];
  return chip.mmaCycles([{ m, n, k: step, bytes }]);
}

export function matrixTime(
  { tileM, tileN, warps, stages: pinnedStages }: Pick<MatrixTiles, "tileM" | "tileN" | "warps" | "stages">,
  chip: Chip,
  pins: Pins,
  work: MatrixWork,
): Formula {
  const { batch = 1, M = "M", N = "N", K = "K", bytes, cyclesAlone, step } = work;
  // A cluster's CTA without a tile still takes its SM.
  const [alongM, alongN] = clusterShape(chip, pins);
  const points = product(batch, alongM * alongN, ceilDiv(M, tileM * alongM), ceilDiv(N, tileN * alongN));
  const isSplit = pins["split-k"] !== undefined;
  const filling = max(
    1,
    min(floorDiv(SMS, max(points, 1)), floorDiv(ceilDiv(K, step), LEAST_SPLIT_ITERATIONS)),
  );
  const parts = isSplit ? Number(pins["split-k"]) || filling : 1;
  const [ctas, iterations] = [product(points, parts), ceilDiv(ceilDiv(K, step), parts)];
  const waves = max(1, ceilDiv(ctas, SMS));

  const [aBytes, bBytes] = [tileM * step * bytes[0], tileN * step * bytes[1]];
  const fitting = Math.max(1, Math.floor((chip.sharedBytes - SPARE_SHARED_BYTES) / (aBytes + bBytes)));
  const stages = Math.min(pinnedStages || (chip.has("tma") ? PRODUCER_STAGES : SOFTWARE_STAGES), fitting);
  const persists = chip.has("tma") && pins.persistent !== false;
  const sharing = persists ? 1 : min(Math.floor(fitting / stages), waves);
  // TMA fills rows past the end far more slowly than it loads others, and the CTAs that have them finish last.
  const missingRows = chip.has("tma") ? difference(product(ceilDiv(M, tileM), tileM), M) : 0;
  const ownBytes = aBytes / alongN + bBytes / alongM;
  const inTma = sum(
    product(ownBytes, constant("tmaSlowdown")),
    product(missingRows, aBytes / tileM / alongN, constant("fillSlowdown")),
  );
  const busy = cyclesAlone ? overlapped(work.cycles, quotient(cyclesAlone, sharing)) : work.cycles;
  const cycles = max(
    overlapped(busy, quotient(inTma, chip.rates.l2Bytes)),
    quotient(chip.latencyCycles(), product(stages, sharing)),
  );

  // Tiles in ping-pong, and CTAs on one SM, hide each other's epilogues.
  const exposed = persists && warps === 4 && chip.has("wgmma") ? 1 : quotient(waves, sharing);
  const epilogue = product(tileM * tileN, sum(constant("epilogue"), isSplit ? constant("merge") : 0));
  const gaps = persists ? 0 : product(sum(exposed, -1), constant("nextCta"), 1000 * chip.rates.gigahertz);
  const isStreamed = pins["stream-k"] === true;
  const whole = floorDiv(ctas, SMS);
  const rounds = isStreamed
    ? sum(whole, product(difference(quotient(ctas, SMS), whole), constant("streamSlowdown")))
    : waves;
  const evictsFirst = pins["evict-first"] !== undefined;
  const time = chip.time({
    ctas: 1,
    cycles: sum(product(rounds, iterations, cycles), product(exposed, epilogue), gaps),
    // A multicast saves no time here: what L2 gains, its CTAs lose by waiting for each other.
    l2Bytes: product(ctas, iterations, aBytes + bBytes),
    busyCycles: product(ctas, iterations, work.cycles),
    dramBytes:
      work.dramBytes ??
      product(batch, sum(product(M, K, bytes[0]), product(N, K, bytes[1]), product(M, N, bytes[2]))),
    evictsFirst,
  });
  const merging = isStreamed
    ? product(2, sum(constant("nextLaunch"), chip.microseconds(product(tileM * tileN, constant("merge")))))
    : product(Number(isSplit), constant("nextLaunch"));
  // Weights that several groups of tiles read should stay in L2.
  return product(sum(time, merging), evictsFirst ? atMost(M, GROUP_ROWS, 1, 1.03) : 1);
}

/** `matrixTime` for two factors of one type. */
export function plainMatrixTime(
  tiles: MatrixTiles,
  chip: Chip,
  pins: Pins,
  element: Element,
  sizes: MatrixSizes = {},
): Formula {
  const [step, bytes] = [stepAlongK(tiles, element), element.width / 8];
  const cycles = stepCycles(tiles, chip, step, bytes);
  return matrixTime(tiles, chip, pins, { ...sizes, bytes: [bytes, bytes, bytes], cycles, step });
}
