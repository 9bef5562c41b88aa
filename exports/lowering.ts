/** `tile-opt/lowering`: how a plugin's op takes part in layout inference, and becomes one thread's code. */

export {
  Int,
  type IntLike,
  ThreadBuilder,
  type ThreadPattern,
  threadPass,
  threadPattern,
} from "../conversion/thread/index.ts";
export { layoutOf } from "../dialects/tile/index.ts";
export { NeedsFeatures } from "../interfaces/features.ts";
export {
  type DistributedType,
  distributedType,
  type LayoutContext,
  LayoutNeeds,
  LayoutTransfer,
  type SharedNeed,
  type TensorNeed,
} from "../interfaces/layout-needs.ts";
export { along, LANES, type RegisterLayout, registerLayout, type SharedLayout } from "../layout/index.ts";
export { type Feature, type Target, targets } from "../targets/index.ts";
