/** Calls on tensors in the host's memory, which each device copies in and out in its own way. */
import { type HostFunction, isWritten } from "../backends/plan/format.ts";
import { signatureOf } from "../backends/plan/signature.ts";
import { type InterpreterOptions, interpret, type RuntimeValue } from "../interpreter/index.ts";
import type { Operation } from "../ir/index.ts";
import type { Scalar } from "../numerics/index.ts";
import { type ArgumentValue, checkArguments } from "./arguments.ts";
import type { HostValue } from "./inputs.ts";
import { HostTensor } from "./tensor.ts";

export interface Placement {
  readonly views: ArgumentValue[];
  /** The address of each storage that the function may write. */
  readonly written: ReadonlyMap<Uint8Array, bigint>;
}

/** `place` puts a storage on the device. It is called once for all the views that share it. */
export function placeTensors(
  signature: Pick<HostFunction, "arguments">,
  values: readonly (HostValue | ArgumentValue)[],
  place: (storage: Uint8Array, name: string) => bigint,
): Placement {
  const addresses = new Map<Uint8Array, bigint>();
  const written = new Map<Uint8Array, bigint>();
  const views = values.map((value, i) => {
    if (!(value instanceof HostTensor)) return value;
    const argument = signature.arguments.at(i);
    const address = addresses.get(value.storage) ?? place(value.storage, argument?.name ?? "");
    addresses.set(value.storage, address);
    if (isWritten(argument)) written.set(value.storage, address);
    return value.viewAt(address);
  });
  return { views, written };
}

/** Runs a function on the interpreter, after the checks that any launcher makes. Gives its results. */
export function interpretCall(
  module: Operation,
  func: Operation,
  values: readonly HostValue[],
  options?: InterpreterOptions,
): RuntimeValue[] {
  const signature = signatureOf(func);
  let storages = 0n;
  const { views } = placeTensors(signature, values, () => ++storages << 40n);
  const tensors = values.filter((value) => value instanceof HostTensor);
  const args = checkArguments(signature, views).flatMap<HostTensor | Scalar>((checked) =>
    typeof checked === "object" ? tensors.splice(0, 1) : checked,
  );
  return interpret(module, func, args, options);
}
