/** All that the cost model knows besides targets/rates.ts, fitted to an H200. `bench/ops_refit.py` fits them anew. */
export const constants = {
  /** Microseconds from a launch to the first data in an SM, and from the last store to its end. */
  launch: 6.4,
  /** Microseconds that each further grid of a call adds. */
  nextLaunch: 2.2,
  /** Microseconds for the CTAs of a cluster to exchange a few values. */
  clusterExchange: 1.5,
  /** Microseconds for one load from DRAM, while the others are busy too. */
  latency: 1,
  /** Microseconds for which an SM is idle between two CTAs that cannot share it. */
  nextCta: 1.7,
  /** How much longer two equally busy units take than one. */
  interference: 0.47,
  /** Cycles for each accumulator: of an epilogue, and of the way through a workspace under split-K. */
  epilogue: 0.053,
  merge: 0.57,
  /** How much longer than at its nominal rate a transfer takes. */
  dramSlowdown: 0.65,
  l2Slowdown: 1,
  sharedWriteSlowdown: 0.36,
  /** The same at the rate of L2, for one SM's TMA: with rows that exist, and with rows that it fills with zeros. */
  tmaSlowdown: 0.27,
  fillSlowdown: 1.5,
  /** Under the card's power limit, the cycles that it pays for a cycle's work in tensor cores, shared memory and L2. */
  tensorPower: 0.1,
  sharedPower: 0.55,
  l2Power: 0.08,
  /** Microseconds to write back what earlier kernels left in L2, and the megabytes that push all of it out. */
  writeBack: 3.9,
  l2Megabytes: 46,
  /** How much longer DRAM takes for loads that leave L2 first, and so push nothing out. */
  evictionSlowdown: 1.04,
  /** How much longer an iteration takes under stream-K, where neighbouring CTAs share no loads. */
  streamSlowdown: 2,
};
