/** `tile-opt/memory`: how a plugin's op takes regions, and tells placement and sync insertion what it does. */
export {
  type Index,
  MemoryRegion,
  type RegionOperand,
  type ResolvedRegion,
  resolveCopy,
  resolved,
  resolveRegion,
  resolveTensorAccess,
} from "../dialects/tile/index.ts";
export { type Access, MemoryAccesses } from "../interfaces/memory-accesses.ts";
export { type BarrierSlot, type SyncEffect, Synchronizes } from "../interfaces/synchronization.ts";
