/** Runs PTX text on the CPU, and says where it races or hangs. */
export {
  formatSimDiagnostic,
  type SimDiagnostic,
  type SimDiagnosticKind,
  type SimLocation,
  type SimNote,
  SimulatorError,
  type SourcePosition,
  SWITCHES,
  type SwitchLevel,
  type SwitchName,
} from "./diagnostics.ts";
export {
  type LaunchOptions,
  type LaunchParameter,
  type LaunchResult,
  launch,
  type SimulationOptions,
} from "./launch.ts";
export { DeviceMemory } from "./machine/device-memory.ts";
export { encodeTensorMap, type TensorMapSpec } from "./machine/tensor-map.ts";
export { loadPtx, type PtxModule } from "./module.ts";
