/** All that the cost model knows besides targets/rates.ts, fitted to an H200. `bench/ops_refit.py` fits them anew. */
export const constants = {
  /** Microseconds from a launch to the first data in an SM, and from the last store to its end. */
  launch: 6.44,
  /** Microseconds that each further grid of a call adds. */
  nextLaunch: 1.95,
  /** Microseconds for the CTAs of a cluster to exchange a few values. */
  clusterExchange: 1.08,
  /** Microseconds for one load from DRAM, while the others are busy too. */
  latency: 0.939,
  /** Microseconds for which an SM is idle between two CTAs that cannot share it. */
  nextCta: 1.58,
  /** How much longer two equally busy units take than one. */
  interference: 0.382,
  /** Cycles for each accumulator: of an epilogue, and of the way through a workspace under split-K. */
  epilogue: 0.0366,
  merge: 0.688,
  /** How much longer than at its nominal rate a transfer takes. */
  dramSlowdown: 0.662,
  l2Slowdown: 1,
  /** The same at the rate of L2, for one SM's TMA: with rows that exist, and with rows that it fills with zeros. */
  tmaSlowdown: 0.2,
  fillSlowdown: 0.583,
  /** And for the tiles of a GEMM, which several SMs ask for at about the same time. */
  tileLoadSlowdown: 0.475,
  /** The share of a group's weights that its further rows of tiles read from DRAM again. */
  groupRereads: 0.212,
  /** Under the card's power limit: the time that it pays for a unit of time in SMs, L2 and DRAM. */
  smPower: 1.21,
  l2Power: 0.132,
  dramPower: 0.538,
  /** The microseconds of that which a kernel gets for free, before the clock falls. */
  burst: 100,
  /** Microseconds to write back what earlier kernels left in L2, and the megabytes that push all of it out. */
  writeBack: 3.82,
  l2Megabytes: 60,
  /** How much longer a paged cache takes to read if its lines leave L2 first. */
  evictFirstSlowdown: 1.08,
  /** Cycles in each step of a decoding CTA, beside its MMAs. */
  softmaxLatency: 500,
  /** How much longer an iteration takes under stream-K, where neighbouring CTAs share no loads. */
  streamSlowdown: 2,
  /** How much longer than their count of instructions it takes to widen weights, and to scale an fp8 MMA's products. */
  wideningSlowdown: 2.24,
  scalingSlowdown: 2,
  /** How much longer than at its nominal rate L2 takes for the few activations that all SMs ask for, again and again. */
  sameLinesSlowdown: 0.882,
  /** Cycles in each iteration for a warpgroup that waits for its MMAs. */
  handOver: 99.8,
  /** An SM's cycles for each warp's load or store of a row, and for each warp's work on the ends of a flat one. */
  rowAccess: 1.57,
  rowEnds: 72.1,
  /** Cycles that a CTA of rows lives: for its loads and barriers, and for each element and each access of a thread. */
  rowLatency: 1340,
  rowElement: 13.9,
  rowOwnAccess: 3.06,
  /** The cycles for each tile of a CTA that sums whole columns. */
  columnTile: 125,
};
