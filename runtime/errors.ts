/** The call is wrong: an argument breaks the function's contract, or the host part cannot go on. */
export class LaunchError extends Error {
  override readonly name = "LaunchError";
  readonly exitStatus = 1;
}

/** The GPU or the simulator found a fault. The message is its report. */
export class DeviceError extends Error {
  override readonly name = "DeviceError";
  readonly exitStatus = 1;
}

export class NoDeviceError extends Error {
  override readonly name = "NoDeviceError";
  readonly exitStatus = 2;
}
