import { type LaunchParameter, type LaunchResult, launch, type SimulationOptions } from "../launch.ts";
import { DeviceMemory } from "../machine/device-memory.ts";
import type { PtxModule } from "../module.ts";
import { elementBytes, valuesOf } from "./dtypes.ts";
import type { CaseParameter } from "./index.ts";
import { CaseError } from "./json-fields.ts";
import { type CaseBuffer, type LaunchCase, littleEndian } from "./launch-file.ts";

export interface CaseResult extends LaunchResult {
  /** What each buffer holds afterwards. */
  readonly buffers: ReadonlyMap<string, Uint8Array>;
  /** One sentence for each buffer that differs from what is expected. Empty if the launch failed. */
  readonly mismatches: readonly string[];
}

function indexIn(shape: readonly number[], flat: number): number[] {
  return shape.map(
    (extent, axis) => Math.floor(flat / shape.slice(axis + 1).reduce((a, b) => a * b, 1)) % extent,
  );
}

function mismatch(
  name: string,
  { dtype, shape, expected, rtol, atol }: CaseBuffer,
  actual: Uint8Array,
): string[] {
  if (!expected) return [];
  const [got, want] = [valuesOf(dtype, actual), valuesOf(dtype, expected)];
  const size = elementBytes(dtype);
  // Doubles cannot tell all 64-bit integers apart.
  const byBytes = (dtype === "i64" || dtype === "u64") && rtol === 0 && atol === 0;
  const matches = (index: number): boolean => {
    if (byBytes)
      return actual
        .subarray(size * index, size * (index + 1))
        .every((byte, at) => byte === expected[size * index + at]);
    return (
      got[index] === want[index] ||
      (Number.isFinite(want[index]) &&
        Math.abs(got[index] - want[index]) <= atol + rtol * Math.abs(want[index]))
    );
  };
  const first = got.findIndex((_, index) => !matches(index));
  if (first < 0) return [];
  const wrong = got.reduce((count, _, index) => count + (matches(index) ? 0 : 1), 0);
  const example = `the first is ${name}[${indexIn(shape, first).join(", ")}] = ${got[first]}, where ${want[first]} is expected`;
  return [
    `${wrong} of ${got.length} elements of '${name}' are beyond rtol ${rtol} and atol ${atol}; ${example}`,
  ];
}

/** Runs a case in a device memory of its own, and compares the results. */
export function runCase(
  module: PtxModule,
  launchCase: LaunchCase,
  options: SimulationOptions = {},
): CaseResult {
  if (launchCase.kernel === undefined && module.kernels.length !== 1) {
    throw new CaseError(`the launch must name its kernel, since the PTX has ${module.kernels.length}`);
  }
  const memory = new DeviceMemory();
  const addresses = new Map<string, number>();
  for (const [name, { bytes, input }] of launchCase.buffers) {
    const address = memory.allocate(bytes, name);
    if (input) memory.write(address, input);
    addresses.set(name, address);
  }
  const addressOf = (name: string): number => addresses.get(name) ?? 0;
  const resolve = (parameter: CaseParameter): LaunchParameter => {
    if ("bytes" in parameter) return parameter.bytes;
    if ("struct" in parameter) return { struct: parameter.struct.map(resolve) };
    const address = addressOf(parameter.buffer) + parameter.offset;
    return parameter.tensorMap
      ? { tensorMap: { ...parameter.tensorMap, address } }
      : littleEndian(BigInt(address), 8);
  };
  const params = launchCase.params.map(resolve);
  const result = launch(module, memory, {
    ...launchCase,
    ...options,
    kernel: launchCase.kernel ?? module.kernels[0],
    params,
  });
  const held = [...launchCase.buffers].map(([name, buffer]) => ({
    name,
    buffer,
    bytes: memory.read(addressOf(name), buffer.bytes),
  }));
  const mismatches = result.ok
    ? held.flatMap(({ name, buffer, bytes }) => mismatch(name, buffer, bytes))
    : [];
  return { ...result, buffers: new Map(held.map(({ name, bytes }) => [name, bytes])), mismatches };
}
