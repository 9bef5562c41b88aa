/** Moves between registers and tensor memory: tcgen05.ld and st. */
import { KINDS, WarpAgent, WHOLE_WARP } from "../checks/access.ts";
import { TMEM_LANES } from "../machine/tensor-memory.ts";
import type { Warp } from "../machine/warp.ts";
import type { AddressOperand, Decoder, InstructionTable } from "../program/decoder.ts";
import type { Run } from "../program/program.ts";
import { takeAligned } from "./mma-sync.ts";

/** The lane and the column of a tensor memory address. */
export function tmemAddress(
  { ints }: Warp,
  lane: number,
  { base, offset }: AddressOperand,
): [lane: number, column: number] {
  const address = ints[base + lane] + offset;
  return [address >>> 16, address & 0xffff];
}

interface Shape {
  readonly lanes: number;
  /** For `.x1`. */
  readonly registers: number;
  readonly columns: number;
  /** The lane and column that register `r` of thread `t` goes with. */
  readonly cell: (t: number, r: number) => [number, number];
}

const SHAPES: Readonly<Record<string, Shape>> = {
  "32x32b": { lanes: 32, registers: 1, columns: 1, cell: (t, r) => [t, r] },
  "16x64b": {
    lanes: 16,
    registers: 1,
    columns: 2,
    cell: (t, r) => [(t >> 2) + 8 * (t & 1), 2 * r + ((t >> 1) & 1)],
  },
  "16x128b": {
    lanes: 16,
    registers: 2,
    columns: 4,
    cell: (t, r) => [(t >> 2) + 8 * (r & 1), 4 * (r >> 1) + (t & 3)],
  },
  "16x256b": {
    lanes: 16,
    registers: 4,
    columns: 8,
    cell: (t, r) => [(t >> 2) + 8 * ((r >> 1) & 1), 8 * (r >> 2) + 2 * (t & 3) + (r & 1)],
  },
  "16x32bx2": { lanes: 16, registers: 1, columns: 1, cell: (t, r) => [t & 15, r] },
};

const REPEATS = { x1: 1, x2: 2, x4: 4, x8: 8, x16: 16, x32: 32, x64: 64, x128: 128 };

/** Kernels give every warp an address in the first 32 lanes, and count on each warp getting its own. */
function reachedLane(warp: Warp, named: number, { lanes }: Shape): number {
  const own = 32 * (warp.index % 4);
  const lane = named < 32 ? own + named : named;
  const problem = (): string =>
    `the address has lane ${named}, but this warp reaches only lanes ${own}-${own + 31} of tensor memory`;
  if (lane !== own && lane !== own + 32 - lanes) warp.fail("out-of-range", WHOLE_WARP, problem());
  if (lane !== named)
    warp.order?.reporter.departure("tmem-lane-bits", "out-of-range", warp.instruction, () => ({
      message: `${warp.describe(WHOLE_WARP)}: ${problem()}`,
    }));
  return lane;
}

const CANONICAL_NAN = 0x7fffffff;

/** `tcgen05.ld.red`: each thread also gets the least or greatest of the values that it loaded into `slots`. */
function takeLoadReduction(decoder: Decoder, slots: Int32Array): (warp: Warp) => void {
  const pick = decoder.choose({ min: Math.min, max: Math.max });
  const { kind } = decoder.type("f32 u32 s32");
  const absolute = kind === "float" && decoder.flag("abs");
  const keepsNan = kind === "float" && decoder.flag("NaN");
  if (decoder.list(0).some((target) => decoder.isSink(target))) decoder.unsupported("a reduction over `_`");
  const target = decoder.result(1);
  return ({ ints, floats }) => {
    const read = (at: number): number =>
      kind === "float" ? floats[at] : kind === "signed" ? ints[at] : ints[at] >>> 0;
    for (let lane = 0; lane < 32; lane++) {
      const values = Array.from(slots, (slot) =>
        absolute ? Math.abs(read(slot + lane)) : read(slot + lane),
      );
      const counted = keepsNan ? values : values.filter((value) => !Number.isNaN(value));
      const result = pick(...counted);
      if (counted.length === 0 || Number.isNaN(result)) ints[target + lane] = CANONICAL_NAN;
      else (kind === "float" ? floats : ints)[target + lane] = result;
    }
  };
}

function loadOrStore(decoder: Decoder, isLoad: boolean): Run {
  const reduces = isLoad && decoder.flag("red");
  takeAligned(decoder);
  const shape = decoder.choose(SHAPES);
  const repeats = decoder.choose(REPEATS);
  const spread = decoder.flag(isLoad ? "pack::16b" : "unpack::16b") ? 2 : 1;
  if (!reduces) decoder.type("b32");
  const addressAt = reduces ? 2 : isLoad ? 1 : 0;
  const address = decoder.address(addressAt);
  const isSplit = shape === SHAPES["16x32bx2"];
  const secondHalf = isSplit ? decoder.immediate(addressAt + 1, 0, 511) : 0;
  const count = shape.registers * repeats;
  const slots = isLoad ? decoder.results(0, count) : decoder.sources(isSplit ? 2 : 1, count);
  if (reduces && (shape.columns > 1 || repeats < 2 || spread > 1))
    decoder.invalid("a reducing load takes .32x32b or .16x32bx2, at least .x2, and no packing");
  const reduce = reduces ? takeLoadReduction(decoder, slots) : null;
  const columns = shape.columns * repeats * spread;
  const offsets = Int32Array.from({ length: 32 * count }, (_, index) => {
    const [lane, column] = shape.cell(index & 31, index >> 5);
    return (spread * column + (index & 16 ? secondHalf : 0)) * TMEM_LANES + lane;
  });
  return (warp, mask) => {
    warp.requireWholeWarp(mask);
    const {
      ints,
      order,
      block: { tmem },
    } = warp;
    warp.uniform(address.base, mask, "the address");
    const [named, column] = tmemAddress(warp, 0, address);
    const lane = reachedLane(warp, named, shape);
    const access = order?.warpAccess(
      isLoad ? KINDS.tmemLoad : KINDS.tmemStore,
      warp.instruction,
      isLoad ? WarpAgent.tmemLoad : WarpAgent.tmemStore,
    );
    if (isLoad && access) order?.tmemLoads.set(warp.instruction, access.time);
    for (const start of secondHalf === 0 ? [column] : [column, column + secondHalf]) {
      tmem.requireColumns(warp, WHOLE_WARP, start, columns);
      if (order && access) tmem.touch(order.focusWarp(), access, lane, shape.lanes, start, columns);
    }
    const { cells } = tmem;
    const origin = column * TMEM_LANES + lane;
    for (let index = 0; index < offsets.length; index++) {
      const register = slots[index >> 5] + (index & 31);
      const cell = origin + offsets[index];
      if (isLoad)
        ints[register] =
          spread === 1 ? cells[cell] : (cells[cell] & 0xffff) | (cells[cell + TMEM_LANES] << 16);
      else if (spread === 1) cells[cell] = ints[register];
      else [cells[cell], cells[cell + TMEM_LANES]] = [ints[register] & 0xffff, ints[register] >>> 16];
    }
    reduce?.(warp);
    warp.charge(2 * count);
  };
}

export const TCGEN05_MOVE_INSTRUCTIONS: InstructionTable = {
  "tcgen05.ld": (decoder) => loadOrStore(decoder, true),
  "tcgen05.st": (decoder) => loadOrStore(decoder, false),
};
