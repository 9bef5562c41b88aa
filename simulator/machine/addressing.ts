/** From an instruction's address operand to bytes. Each function leaves the region in `warp.region`. */

import { hex } from "../diagnostics.ts";
import type { AddressOperand, Decoder } from "../program/decoder.ts";
import { SLOT } from "../program/program.ts";
import {
  FIRST_SHARED_OFFSET,
  GROUP_SCRATCH_OFFSET,
  GROUP_SCRATCH_REGISTER,
  OFFSET_MASK,
  RANK_SHIFT,
  WINDOWS,
  WORD,
} from "./address-map.ts";
import type { Block } from "./block.ts";
import { readsSpecialRegister } from "./special-registers.ts";
import type { Warp } from "./warp.ts";

export type Space = "generic" | "global" | "shared" | "cluster" | "local" | "param";

export interface Address {
  readonly space: Space;
  readonly base: number;
  readonly wide: boolean;
  readonly offset: number;
}

const SPACE_MODIFIERS = {
  global: "global",
  const: "global",
  shared: "shared",
  "shared::cta": "shared",
  "shared::cluster": "cluster",
  local: "local",
  param: "param",
  "param::entry": "param",
  "param::func": "param",
} as const;

export function takeSpace(decoder: Decoder): Space {
  return decoder.choose<Space>(SPACE_MODIFIERS, "generic");
}

export function addressIn(space: Space, { base, wide, offset, space: named }: AddressOperand): Address {
  return { space: named && space !== "cluster" ? named : space, base, wide, offset };
}

export function addressValue(warp: Warp, lane: number, { base, wide, offset }: Address): number {
  const { ints } = warp;
  return (wide ? ints[base + SLOT + lane] * WORD : 0) + (ints[base + lane] >>> 0) + offset;
}

function misaligned(warp: Warp, lane: number, where: string, alignment: number): never {
  return warp.fail("misaligned", lane, `${where} is not aligned to ${alignment} bytes`);
}

export function resolveGlobal(
  warp: Warp,
  lane: number,
  address: number,
  size: number,
  alignment: number,
): number {
  const allocation = warp.grid.heap.near(address);
  if (allocation === undefined)
    return warp.fail("out-of-range", lane, `the address ${hex(address)} is in no global buffer`);
  const offset = address - allocation.address;
  if (offset < 0 || offset + size > allocation.size) {
    warp.fail(
      "out-of-range",
      lane,
      `${size} bytes at offset ${offset} are outside global buffer '${allocation.name}', which has ${allocation.size}`,
    );
  }
  if (address & (alignment - 1)) misaligned(warp, lane, allocation.describe(offset), alignment);
  warp.region = allocation;
  return offset;
}

function isGroupScratch({ grid }: Warp, offset: number): boolean {
  return offset >= GROUP_SCRATCH_OFFSET && readsSpecialRegister(grid.program, GROUP_SCRATCH_REGISTER);
}

/** Checks a range of a block's shared memory. */
export function sharedRange(
  warp: Warp,
  lane: number,
  block: Block,
  offset: number,
  size: number,
  alignment: number,
): number {
  const { shared } = block;
  if ((offset < FIRST_SHARED_OFFSET && !isGroupScratch(warp, offset)) || offset + size > shared.size) {
    const extent = `${shared.size - FIRST_SHARED_OFFSET} bytes, from address ${hex(FIRST_SHARED_OFFSET)} to ${hex(shared.size)}`;
    warp.fail(
      "out-of-range",
      lane,
      `${size} bytes at shared address ${hex(offset)} are outside the block's shared memory of ${extent}`,
    );
  }
  if (offset & (alignment - 1)) misaligned(warp, lane, block.describe(offset), alignment);
  warp.region = shared;
  return offset;
}

export function blockOfRank(warp: Warp, lane: number, rank: number): Block {
  const { blocks } = warp.block.cluster;
  return (
    blocks[rank] ??
    warp.fail("out-of-range", lane, `there is no block of rank ${rank} in a cluster of ${blocks.length}`)
  );
}

function resolveShared(
  warp: Warp,
  lane: number,
  address: number,
  remote: boolean,
  size: number,
  alignment: number,
): number {
  const rank = address >>> RANK_SHIFT;
  let { block } = warp;
  if (rank !== block.rank) {
    if (remote) block = blockOfRank(warp, lane, rank);
    else if (rank !== 0)
      warp.fail("out-of-range", lane, `the shared address ${hex(address)} is not in this block's own memory`);
  }
  return sharedRange(warp, lane, block, address & OFFSET_MASK, size, alignment);
}

function resolvePrivate(
  warp: Warp,
  lane: number,
  space: "local" | "param",
  offset: number,
  size: number,
  alignment: number,
): number {
  const { program, parameters } = warp.grid;
  const limit = space === "local" ? program.localBytes : program.parameterBytes;
  if (offset < 0 || offset + size > limit) {
    warp.fail(
      "out-of-range",
      lane,
      `${size} bytes at offset ${offset} are outside the ${limit} bytes of ${space} memory`,
    );
  }
  if (
    space === "local" &&
    Math.max(offset, program.stackLimit) < Math.min(offset + size, warp.stackPointers[lane])
  )
    warp.fail(
      "out-of-range",
      lane,
      `${size} bytes at offset ${offset} of local memory are in a part of the stack that is not allocated`,
    );
  if (offset & (alignment - 1)) misaligned(warp, lane, `offset ${offset} of ${space} memory`, alignment);
  warp.region = space === "local" ? warp.local : parameters;
  return space === "local" ? lane * limit + offset : offset;
}

export function resolve(warp: Warp, lane: number, address: Address, size: number, alignment: number): number {
  const { space } = address;
  if (space === "shared" || space === "cluster") {
    return resolveShared(
      warp,
      lane,
      (warp.ints[address.base + lane] + address.offset) | 0,
      space === "cluster",
      size,
      alignment,
    );
  }
  const value = addressValue(warp, lane, address);
  if (space === "global") return resolveGlobal(warp, lane, value, size, alignment);
  if (space !== "generic") return resolvePrivate(warp, lane, space, value, size, alignment);
  return resolveGeneric(warp, lane, value, size, alignment);
}

export function resolveGeneric(
  warp: Warp,
  lane: number,
  value: number,
  size: number,
  alignment: number,
): number {
  const window = Math.floor(value / WORD);
  if (window === WINDOWS.shared) return resolveShared(warp, lane, value | 0, true, size, alignment);
  if (window === WINDOWS.local) return resolvePrivate(warp, lane, "local", value % WORD, size, alignment);
  if (window === WINDOWS.param) return resolvePrivate(warp, lane, "param", value % WORD, size, alignment);
  return resolveGlobal(warp, lane, value, size, alignment);
}

/** The block whose shared memory `resolve` has just found. */
export function resolvedBlock(warp: Warp, lane: number): Block {
  return warp.region.block ?? warp.fail("out-of-range", lane, "the address is not in shared memory");
}
