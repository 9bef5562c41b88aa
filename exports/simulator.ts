/** `tile-opt/simulator`: runs any compiler's PTX on the CPU, and says where it races or hangs. */
export {
  DeviceMemory,
  encodeTensorMap,
  formatSimDiagnostic,
  type LaunchOptions,
  type LaunchParameter,
  type LaunchResult,
  launch,
  loadPtx,
  type PtxModule,
  type SimDiagnostic,
  SimulatorError,
  type SwitchLevel,
  type SwitchName,
  type TensorMapSpec,
} from "../simulator/index.ts";
