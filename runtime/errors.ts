import { UsageError } from "../ir/index.ts";
import { InputError } from "../pass-manager/errors.ts";

/** The call is wrong: an argument breaks the function's contract, or the host part cannot go on. */
export class LaunchError extends InputError {
  override readonly name = "LaunchError";
}

/** The GPU or its driver reported a fault. */
export class DeviceError extends InputError {
  override readonly name = "DeviceError";
}

export class NoDeviceError extends UsageError {}
