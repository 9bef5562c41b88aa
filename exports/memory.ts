/** `tile-opt/memory`: how a plugin's op takes regions, and tells placement and sync insertion what it does. */
export {
  type Access,
  type BarrierSlot,
  type Index,
  MemoryAccesses,
  MemoryRegion,
  type RegionOperand,
  type ResolvedRegion,
  resolveCopy,
  resolved,
  resolveRegion,
  resolveTensorAccess,
  type SyncEffect,
  Synchronizes,
} from "../dialects/tile/index.ts";
