// Generated from the definitions by `npm run reference`.
export {
  LaunchAddressOp,
  LaunchClearOp,
  LaunchExtentOp,
  LaunchKernelOp,
  LaunchStrideOp,
  LaunchTensorMapOp,
} from "../../dialects/launch/index.ts";
