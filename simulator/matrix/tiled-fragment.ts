/**
 * Fragments of any shape and type, for wmma and the MMAs on doubles. They extend the layouts in fragments.ts: a
 * matrix is cut into tiles of eight rows, and lanes 4r to 4r + 3 share row r of each tile.
 */
import { f16 } from "../../numerics/index.ts";
import { doubleOf, HIGH, wordsOfDouble } from "../instructions/lanewise.ts";
import type { Warp } from "../machine/warp.ts";
import { SLOT } from "../program/program.ts";
import { decodeWord, type ElementType } from "./elements.ts";
import { type AccumulatorName, D } from "./product.ts";

export type MatrixShape = readonly [m: number, n: number, k: number];
export type Role = "a" | "b" | "accumulator";

/** B is seen transposed: its rows run along K, as those of A do. */
export interface Fragment {
  readonly rows: number;
  readonly columns: number;
  readonly registers: number;
  readonly perRegister: number;
  /** The row and column of element `e` of register `r` of lane `l` are at `(32 * r + l) * perRegister + e`. */
  readonly cells: readonly (readonly [row: number, column: number])[];
}

const fragments = new Map<string, Fragment>();

function layOut(role: Role, [m, n, k]: MatrixShape, bits: number): Fragment {
  const [rows, columns] = [role === "b" ? n : m, role === "accumulator" ? n : k];
  const perRegister = Math.max(32 / bits, 1);
  /** A lane's neighbouring elements in one tile. */
  const run = role === "accumulator" ? 2 : perRegister;
  const [down, across] = [rows / 8, columns / (4 * run)];
  const cells = Array.from({ length: rows * columns }, (_, index): [number, number] => {
    const lane = Math.floor(index / perRegister) % 32;
    const element = Math.floor(index / (32 * perRegister)) * perRegister + (index % perRegister);
    const tile = Math.floor(element / run);
    const [tileRow, tileColumn] =
      role === "b" ? [Math.floor(tile / across), tile % across] : [tile % down, Math.floor(tile / down)];
    return [8 * tileRow + (lane >> 2), (4 * tileColumn + (lane & 3)) * run + (element % run)];
  });
  return { rows, columns, registers: cells.length / (32 * perRegister), perRegister, cells };
}

export function fragmentOf(role: Role, shape: MatrixShape, bits: number): Fragment {
  const key = `${role} ${shape} ${bits}`;
  const fragment = fragments.get(key) ?? layOut(role, shape, bits);
  fragments.set(key, fragment);
  return fragment;
}

/** A fragment, and the registers that hold it. */
export interface HeldFragment extends Fragment {
  readonly slots: Int32Array;
}

/** Visits each register of each lane, with the row and column of its first element. */
function forEachRegister(
  { slots, registers, perRegister, cells }: HeldFragment,
  visit: (at: number, row: number, column: number) => void,
): void {
  for (let index = 0; index < 32 * registers; index++) {
    const [row, column] = cells[index * perRegister];
    visit(slots[index >> 5] + (index & 31), row, column);
  }
}

/** Fills A or B. */
export function readOperand(
  { ints }: Warp,
  fragment: HeldFragment,
  type: ElementType | "f64",
  out: Float64Array,
): void {
  forEachRegister(fragment, (at, row, column) => {
    if (type === "f64") out[row * fragment.columns + column] = doubleOf(ints[at], ints[at + SLOT]);
    else decodeWord(type, ints[at], out, row * fragment.columns + column, 1);
  });
}

export function readSums(
  { ints, floats }: Warp,
  fragment: HeldFragment,
  type: AccumulatorName | "f64",
): void {
  const { rows } = fragment;
  forEachRegister(fragment, (at, row, column) => {
    const cell = column * rows + row;
    if (type === "f64") D[cell] = doubleOf(ints[at], ints[at + SLOT]);
    else if (type === "f16")
      [D[cell], D[cell + rows]] = [f16.decode(ints[at] & 0xffff), f16.decode(ints[at] >>> 16)];
    else D[cell] = type === "f32" ? floats[at] : ints[at];
  });
}

export function writeSums(
  { ints, floats }: Warp,
  fragment: HeldFragment,
  type: AccumulatorName | "f64",
): void {
  const { rows } = fragment;
  forEachRegister(fragment, (at, row, column) => {
    const cell = column * rows + row;
    if (type === "f64") [ints[at], ints[at + SLOT]] = [wordsOfDouble(D[cell]), HIGH[0]];
    else if (type === "f16") ints[at] = f16.encode(D[cell]) | (f16.encode(D[cell + rows]) << 16);
    else (type === "f32" ? floats : ints)[at] = D[cell];
  });
}
