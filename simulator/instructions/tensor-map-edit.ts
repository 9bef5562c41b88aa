/** Tensor maps that a kernel makes for itself. */
import { KINDS, WarpAgent } from "../checks/access.ts";
import { addressIn, resolve, takeSpace } from "../machine/addressing.ts";
import { TENSOR_MAP_BYTES, TensorMapBits, type TensorMapSpec } from "../machine/tensor-map.ts";
import type { Decoder, InstructionTable } from "../program/decoder.ts";
import { ALIGNED, type Run, SLOT } from "../program/program.ts";
import { forEachLane } from "./bulk-transfer.ts";
import { takeScope } from "./memory-order.ts";

/** By the ISA's numbers. Those that flush subnormals are not modelled. */
const ELEMENT_TYPES: readonly (TensorMapSpec["dtype"] | null)[] = [
  "u8",
  "u16",
  "u32",
  "s32",
  "u64",
  "s64",
  "f16",
  "f32",
  null,
  "f64",
  "bf16",
  "tf32",
  null,
  "b4x16",
  "b4x16_p64",
  "b6x16_p32",
];

type Setter = (bits: TensorMapBits, value: number, axis: number) => void;

const OF_AN_AXIS: Readonly<Record<string, Setter>> = {
  box_dim: (bits, value, axis) => bits.set("lastInBox", value - 1, axis),
  global_dim: (bits, value, axis) => bits.set("lastIndex", value - 1, axis),
  global_stride: (bits, value, axis) => bits.setStride(value, axis),
  element_stride: (bits, value, axis) => bits.set("lastStep", value - 1, axis),
};
const OF_THE_MAP = {
  global_address: "address",
  rank: "lastAxis",
  interleave_layout: "interleave",
  swizzle_mode: "swizzle",
  swizzle_atomicity: "atomicity",
  fill_mode: "nanFill",
} as const;

function takeField(decoder: Decoder): { set: Setter; axis: number | null } {
  if (decoder.flag("elemtype")) {
    const dtype =
      ELEMENT_TYPES[decoder.immediate(1, 0, 15)] ?? decoder.unsupported("a type that flushes subnormals");
    return { set: (bits) => bits.setType(dtype), axis: null };
  }
  const name = decoder.take(...Object.keys(OF_AN_AXIS));
  if (name) return { set: OF_AN_AXIS[name], axis: decoder.immediate(1, 0, name === "global_stride" ? 3 : 4) };
  const field = decoder.choose(OF_THE_MAP);
  if (field === "swizzle" && decoder.immediate(1, 0, 4) === 4) decoder.unsupported("the 96B swizzle");
  return { set: (bits, value) => bits.set(field, value), axis: null };
}

function replace(decoder: Decoder): Run {
  const { set, axis } = takeField(decoder);
  const address = addressIn(takeSpace(decoder), decoder.address(0));
  decoder.need("b1024");
  const type = decoder.type("b32 b64");
  const slot = decoder.source(axis === null ? 1 : 2, type);
  return forEachLane((warp, lane) => {
    const offset = resolve(warp, lane, address, TENSOR_MAP_BYTES, 64);
    const { order, ints, region } = warp;
    const high = type.bits === 64 ? ints[slot + SLOT + lane] >>> 0 : 0;
    const before = region.bytes.slice(offset, offset + TENSOR_MAP_BYTES);
    set(new TensorMapBits(region.bytes, offset), high * 2 ** 32 + (ints[slot + lane] >>> 0), axis ?? 0);
    const unchanged = before.every((byte, at) => byte === region.bytes[offset + at]);
    if (order)
      region.shadow?.touch(
        order.focus(lane),
        order.laneAccess(KINDS.store, warp.instruction),
        offset,
        TENSOR_MAP_BYTES,
        unchanged,
      );
  });
}

function copyAndFence(decoder: Decoder): Run {
  const to = addressIn(takeSpace(decoder), decoder.address(0));
  const from = addressIn(takeSpace(decoder), decoder.address(1));
  for (const modifier of ["tensormap::generic", "release", "sync", "aligned"]) decoder.need(modifier);
  takeScope(decoder);
  decoder.immediate(2, TENSOR_MAP_BYTES, TENSOR_MAP_BYTES);
  decoder.members = ALIGNED;
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    const { order, instruction } = warp;
    const [source, target] = (
      [
        [from, KINDS.load],
        [to, KINDS.tensorMapCopy],
      ] as const
    ).map(([address, kind]) => {
      const offset = resolve(warp, 0, address, TENSOR_MAP_BYTES, 64);
      if (order)
        warp.region.shadow?.touch(
          order.focusWarp(),
          order.warpAccess(kind, instruction, WarpAgent.converged),
          offset,
          TENSOR_MAP_BYTES,
        );
      return warp.region.bytes.subarray(offset, offset + TENSOR_MAP_BYTES);
    });
    target.set(source);
  };
}

function fence(decoder: Decoder): Run {
  takeScope(decoder);
  if (decoder.need("acquire", "release") === "release")
    return (warp, mask) => warp.grid.tensorMapFences?.release(warp, mask);
  const address = addressIn("generic", decoder.address(0));
  decoder.immediate(1, TENSOR_MAP_BYTES, TENSOR_MAP_BYTES);
  return forEachLane((warp, lane) =>
    warp.grid.tensorMapFences?.acquire(warp, lane, resolve(warp, lane, address, TENSOR_MAP_BYTES, 64)),
  );
}

export const TENSOR_MAP_EDIT_INSTRUCTIONS: InstructionTable = {
  "tensormap.replace.tile": replace,
  "tensormap.cp_fenceproxy": copyAndFence,
  "fence.proxy.tensormap::generic": fence,
};
