/** What a caller must pass to a function. */

import { elementNameOf } from "../../analysis/host/host-operations.ts";
import { isReadOnly } from "../../analysis/read-only.ts";
import { entryBlock, FuncOp } from "../../dialects/func/index.ts";
import { LaunchAddressOp, LaunchTensorMapOp, tensorMapAlignment } from "../../dialects/launch/index.ts";
import {
  DiagnosticError,
  DYNAMIC,
  elementTypeOf,
  MemRefType,
  type Operation,
  stridesOf,
  UseIndex,
  type Value,
} from "../../ir/index.ts";
import { type ElementName, elementBytes } from "../../numerics/index.ts";
import type { Argument } from "./format.ts";

export function elementOfValue(func: Operation, value: Value): ElementName {
  const name = MemRefType.is(value.type)
    ? elementNameOf(elementTypeOf(value.type))
    : elementNameOf(value.type);
  if (name) return name;
  throw new DiagnosticError(
    value.location ?? func.location,
    `a caller cannot pass a value of type ${value.type}`,
  );
}

/** As much of the tensor's alignment as the code relies on. */
export function reliedAlignment(func: Operation, memref: Value): number {
  const needs = UseIndex.of(func)
    .users(memref)
    .map(
      (user) => LaunchAddressOp.match(user)?.align ?? (LaunchTensorMapOp.is(user) ? tensorMapAlignment : 1),
    );
  return needs.reduce((a, b) => Math.max(a, b), elementBytes(elementOfValue(func, memref)));
}

/** Works at any level of lowering. */
export function signatureOf(func: Operation): { name: string; arguments: Argument[] } {
  const orAny = (values: readonly number[]): (number | null)[] =>
    values.map((value) => (value === DYNAMIC ? null : value));
  const args = entryBlock(func).arguments.map((value, position): Argument => {
    const common = { name: value.name ?? `arg${position}`, type: elementOfValue(func, value) };
    const { type } = value;
    if (!MemRefType.is(type)) return { kind: "scalar", ...common };
    const strides = type.layout && stridesOf(type)?.strides;
    return {
      kind: "tensor",
      ...common,
      shape: orAny(type.shape),
      ...(strides && { strides: orAny(strides) }),
      align: reliedAlignment(func, value),
      written: !isReadOnly(func, position),
    };
  });
  return { name: FuncOp.view(func).sym_name, arguments: args };
}
