import { tmemChain, tmemPair, wgmmaPipeline } from "./tensor-cores.ts";
import {
  blockExchange,
  bulkRing,
  clusterExchange,
  copyArrival,
  copyPipeline,
  gridBarrier,
  namedHandoff,
  warpExchange,
} from "./threads.ts";

export const handWrittenKernels = [
  blockExchange,
  warpExchange,
  namedHandoff,
  copyPipeline,
  copyArrival,
  bulkRing,
  clusterExchange,
  gridBarrier,
  wgmmaPipeline,
  tmemChain,
  tmemPair,
];
