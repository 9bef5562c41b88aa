import { registersAtEntry } from "../../analysis/register-pressure.ts";
import { limits } from "../../targets/index.ts";

/**
 * The five shapes of `tcgen05.ld` and `tcgen05.st`, and the search for instructions that move a
 * given assignment of TMEM cells to registers.
 */

/** One 32-bit cell of tensor memory, or the distance between two. */
export interface Cell {
  readonly lane: number;
  readonly column: number;
}

export type AccessShapeName = "32x32b" | "16x64b" | "16x128b" | "16x256b" | "16x32bx2";

interface AccessShape {
  readonly name: AccessShapeName;
  readonly lanes: 16 | 32;
  /** Registers per thread of the `.x1` form. */
  readonly registers: number;
  /** The cell of register `r` of thread `t`, from the instruction's address. */
  cell(t: number, r: number, half: number): Cell;
}

const shapes: readonly AccessShape[] = [
  { name: "32x32b", lanes: 32, registers: 1, cell: (t, r) => ({ lane: t, column: r }) },
  {
    name: "16x256b",
    lanes: 16,
    registers: 4,
    cell: (t, r) => ({ lane: (t >> 2) + 8 * ((r >> 1) & 1), column: 8 * (r >> 2) + 2 * (t & 3) + (r & 1) }),
  },
  {
    name: "16x128b",
    lanes: 16,
    registers: 2,
    cell: (t, r) => ({ lane: (t >> 2) + 8 * (r & 1), column: 4 * (r >> 1) + (t & 3) }),
  },
  {
    name: "16x64b",
    lanes: 16,
    registers: 1,
    cell: (t, r) => ({ lane: (t >> 2) + 8 * (t & 1), column: 2 * r + ((t >> 1) & 1) }),
  },
  {
    name: "16x32bx2",
    lanes: 16,
    registers: 1,
    cell: (t, r, half) => ({ lane: t & 15, column: r + (t >> 4) * half }),
  },
];

/** ptxas refuses an access that does not fit in the registers that the kernel starts with. */
export function mostRegistersPerAccess(blockWarps: number): number {
  return Math.min(64, registersAtEntry(blockWarps) - limits.registersBesideTmemAccess);
}

export interface Access {
  readonly shape: AccessShapeName;
  /** The instruction's `.xN`. */
  readonly repeat: number;
  /** Columns between the two halves of the warp, for `16x32bx2`. */
  readonly half: number;
  /** The instruction's address, from the warp's first lane. */
  readonly origin: Cell;
  /** Which of the thread's words make up the register list. */
  readonly words: readonly number[];
}

/** Where word `w` of thread `t` lives: `threads[t] + words[w]`, from the warp's first lane. */
export interface WarpCells {
  readonly threads: readonly Cell[];
  readonly words: readonly Cell[];
}

const keyOf = ({ lane, column }: Cell): number => lane * 0x10000 + column;

/** The fewest instructions of one shape that move exactly these cells, if there are any. */
export function planAccesses(cells: WarpCells, mostRegisters: number): Access[] | undefined {
  const half = cells.threads[16]?.column ?? 0;
  const shape = shapes.find((candidate) =>
    cells.threads.every((cell, t) => keyOf(cell) === keyOf(candidate.cell(t, 0, half))),
  );
  if (!shape) return undefined;

  const left = new Map(cells.words.map((cell, word) => [keyOf(cell), word]));
  if (left.size !== cells.words.length) return undefined;
  const accesses: Access[] = [];
  for (const origin of cells.words.toSorted((a, b) => keyOf(a) - keyOf(b))) {
    if (!left.has(keyOf(origin))) continue;
    if (origin.lane % shape.lanes !== 0 || origin.lane >= 32) return undefined;
    const keys: number[] = [];
    while (keys.length < mostRegisters) {
      const key = keyOf(origin) + keyOf(shape.cell(0, keys.length, half));
      if (!left.has(key)) break;
      keys.push(key);
    }
    if (keys.length < shape.registers) return undefined;
    const repeat = 2 ** Math.floor(Math.log2(keys.length / shape.registers));
    const taken = keys.slice(0, repeat * shape.registers);
    accesses.push({
      shape: shape.name,
      repeat,
      half,
      origin,
      words: taken.flatMap((key) => left.get(key) ?? []),
    });
    for (const key of taken) left.delete(key);
  }
  return accesses;
}
