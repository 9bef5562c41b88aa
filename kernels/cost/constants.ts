/** All that the cost model knows besides targets/rates.ts. `bench/ops_refit.py` fits them to a GPU. */
export const constants = {
  /** Microseconds from a launch to the first data in an SM. */
  launch: 4,
  /** Microseconds that each further grid of a call adds. */
  nextLaunch: 2.5,
  /** Microseconds for the CTAs of a cluster to exchange a few values. */
  clusterExchange: 1.5,
  /** Microseconds for one load from DRAM, while the others are busy too. */
  latency: 1,
  /** The share of a less busy unit's time that is not hidden under the busiest one's. */
  interference: 0.1,
  /** Cycles of an epilogue, for each accumulator. */
  epilogue: 0.08,
  /** How much longer than at its nominal rate a transfer takes. */
  dramSlowdown: 1,
  l2Slowdown: 1,
  /** How much longer an iteration takes under stream-K, where neighbouring CTAs share no loads. */
  streamSlowdown: 2,
  /** Microseconds that stream-K's merge of whole tiles takes. */
  streamMerge: 22,
};
