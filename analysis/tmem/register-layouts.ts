/** The layouts in which `tcgen05.ld` and `tcgen05.st` can hand a tile to threads. */
import { along, type RegisterLayout, registerLayout, replicated } from "../../layout/index.ts";
import { memoized } from "../../layout/memoized.ts";
import { alignUp } from "../../numerics/integers.ts";
import { CELL_BYTES, LANES_PER_WARP } from "./cells.ts";

export interface TmemTile {
  readonly rows: number;
  readonly columns: number;
  readonly elementBytes: number;
  readonly rowsPerBlock: 64 | 128;
  readonly warpgroups: number;
}

/** What one warp holds of `columns` columns after one instruction, for each of the five shapes. */
function warpFragments(perCell: number, columns: number): RegisterLayout[] {
  const cell = along(1, perCell, 1);
  const half = alignUp(columns / 2, perCell);
  // An odd number of cells cannot be halved, so then both halves of the warp move them all.
  const halves = 2 * half === columns ? along(1, 2, half) : replicated(2);
  const lowerRows = along(0, 2, 8);
  return [
    registerLayout(2, { register: [cell], lane: [along(0, 32, 1)] }),
    registerLayout(2, {
      register: [along(1, 2 * perCell, 1), lowerRows],
      lane: [along(1, 4, 2 * perCell), along(0, 8, 1)],
    }),
    registerLayout(2, { register: [cell, lowerRows], lane: [along(1, 4, perCell), along(0, 8, 1)] }),
    registerLayout(2, {
      register: [along(1, 2 * half === columns ? half : columns, 1)],
      lane: [along(0, 16, 1), halves],
    }),
    registerLayout(2, { register: [cell], lane: [lowerRows, along(1, 2, perCell), along(0, 8, 1)] }),
  ];
}

/** The ways to write `count` as a product of two, by falling first factor. */
function factorings(count: number): [number, number][] {
  const firsts = Array.from({ length: count }, (_, i) => count - i).filter((first) => count % first === 0);
  return firsts.map((first) => [first, count / first]);
}

interface Split {
  /** Two warpgroups share a block of rows, each warp taking 16 of its 32 lanes. */
  readonly halves: number;
  readonly blocks: number;
  readonly columns: number;
  readonly copies: number;
}

/** Best first: no copies, then whole rows within a warp, so that a row's reduction needs no barrier. */
function splits({ rows, rowsPerBlock, warpgroups }: TmemTile): Split[] {
  const found: Split[] = [];
  for (const [working, copies] of factorings(warpgroups)) {
    for (const [alongRows, columns] of factorings(working)) {
      for (const halves of rowsPerBlock === 128 ? [1, 2] : [1]) {
        const blocks = alongRows / halves;
        if (Number.isInteger(blocks) && (rows / rowsPerBlock) % blocks === 0) {
          found.push({ halves, blocks, columns, copies });
        }
      }
    }
  }
  return found;
}

/** Layouts over (row, column), best first. They never reach past the cell that holds the last column. */
export const tileLayouts = memoized((tile: TmemTile): readonly RegisterLayout[] => {
  const perCell = CELL_BYTES / tile.elementBytes;
  const paddedColumns = alignUp(tile.columns, perCell);
  const rowsPerWarp = tile.rowsPerBlock / 4;
  return splits(tile).flatMap((split) => {
    const columns = paddedColumns / split.columns;
    if (columns % perCell !== 0) return [];
    return warpFragments(perCell, columns).flatMap((fragment) => {
      const [fragmentRows, fragmentColumns] = fragment.extents;
      if (fragmentRows * split.halves > rowsPerWarp || columns % fragmentColumns !== 0) return [];
      const warp = fragment.cover("register", 1, columns).cover("register", 0, rowsPerWarp / split.halves);
      return warp
        .with({ warp: [along(0, 4, rowsPerWarp), along(0, split.halves, 16)] })
        .repeat("warp", 0, split.blocks)
        .repeat("warp", 1, split.columns)
        .replicate("warp", split.copies)
        .cover("register", 0, tile.rows);
    });
  });
});

/** Every warp holds all the scales, because each must write the copy in its own lanes. */
export function scaleLayout(rows: number, columns: number, warps: number): RegisterLayout {
  return registerLayout(2, { register: [along(1, CELL_BYTES, 1)], lane: [along(0, LANES_PER_WARP, 1)] })
    .cover("register", 0, rows)
    .cover("register", 1, columns)
    .replicate("warp", warps);
}
