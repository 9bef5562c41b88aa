import { type Access, WHOLE_WARP } from "../checks/access.ts";
import type { Place } from "../checks/conflicts.ts";
import { Shadow } from "../checks/shadow.ts";
import type { WarpOrder } from "../checks/warp-order.ts";
import { hex } from "../diagnostics.ts";
import type { Instruction } from "../program/program.ts";
import { locate } from "../ptx/source.ts";
import type { Block } from "./block.ts";
import type { Warp } from "./warp.ts";

export const TMEM_LANES = 128;
export const TMEM_COLUMNS = 512;
const CELL_BYTES = 4;
const COLUMN_BYTES = TMEM_LANES * CELL_BYTES;

interface Reservation {
  readonly columns: number;
  readonly instruction: Instruction;
}

/** One warp of a CTA pair, waiting for a warp of the other block to run the same instruction. */
export interface PairRequest {
  readonly warp: Warp;
  readonly instruction: Instruction;
  readonly columns: number;
  /** Does this block's part, given the first column. */
  readonly finish: (column: number) => void;
  done: boolean;
}

/** A block's tensor memory. */
export class TensorMemory implements Place {
  readonly space = "tmem";
  readonly visit = null;
  /** The cell of (lane, column) is at `column * 128 + lane`. */
  readonly cells = new Int32Array(TMEM_LANES * TMEM_COLUMNS).fill(-1);
  readonly floats = new Float32Array(this.cells.buffer);
  readonly pairRequests: PairRequest[] = [];
  relinquishedAt: Instruction | null = null;
  private latest: Reservation | null = null;
  private readonly reservations = new Map<number, Reservation>();
  private readonly reserved = new Uint8Array(TMEM_COLUMNS);
  private readonly freedBy = new Array<Instruction | undefined>(TMEM_COLUMNS);
  private readonly shadow: Shadow | null;
  private readonly block: Block;

  constructor(block: Block) {
    this.block = block;
    this.shadow = block.cluster.grid.checks ? new Shadow(this, TMEM_COLUMNS * COLUMN_BYTES) : null;
  }

  describe(offset: number): string {
    const cell = offset / CELL_BYTES;
    const owner = this.block.cluster.blocks.length > 1 ? ` of block ${this.block.name}` : "";
    return `tensor memory${owner} at lane ${cell % TMEM_LANES}, column ${Math.floor(cell / TMEM_LANES)}`;
  }

  wasInitialized(): boolean {
    return false;
  }

  checkAllocation(warp: Warp, columns: number): void {
    const { relinquishedAt, latest } = this;
    if (columns < 32 || columns > TMEM_COLUMNS || columns & (columns - 1)) {
      warp.fail("tmem", WHOLE_WARP, `${columns} columns is not 32, 64, 128, 256 or 512`);
    }
    if (relinquishedAt) {
      warp.fail("tmem", WHOLE_WARP, "the block has given up its permit to allocate", [
        { message: "it did so here", location: locate(relinquishedAt) },
      ]);
    }
    if (latest && columns > latest.columns) {
      const note = {
        message: `the earlier one took ${latest.columns}`,
        location: locate(latest.instruction),
      };
      warp.fail("tmem", WHOLE_WARP, `an allocation of ${columns} columns may not follow a smaller one`, [
        note,
      ]);
    }
  }

  /** The aligned places where `columns` columns are free. */
  freePlaces(columns: number): number[] {
    const places = Array.from({ length: TMEM_COLUMNS / columns }, (_, index) => index * columns);
    return places.filter((start) => !this.reserved.subarray(start, start + columns).includes(1));
  }

  get reservedColumns(): number {
    return this.reserved.reduce((sum, flag) => sum + flag, 0);
  }

  reserve(start: number, columns: number, instruction: Instruction): void {
    this.latest = { columns, instruction };
    this.reservations.set(start, this.latest);
    this.reserved.fill(1, start, start + columns);
  }

  checkRelease(warp: Warp, address: number, columns: number): void {
    const reservation = this.reservations.get(address);
    if (!reservation)
      warp.fail("tmem", WHOLE_WARP, `${hex(address)} is not the address of a live allocation`);
    if (reservation.columns !== columns) {
      const note = { message: "it was made here", location: locate(reservation.instruction) };
      warp.fail("tmem", WHOLE_WARP, `frees ${columns} columns of an allocation of ${reservation.columns}`, [
        note,
      ]);
    }
  }

  /** Checks that every access to the columns is over. */
  checkIdle(order: WarpOrder, access: Access, start: number, columns: number): void {
    this.shadow?.checkAfterAll(order, access, start * COLUMN_BYTES, columns * COLUMN_BYTES);
  }

  release(start: number, columns: number, instruction: Instruction): void {
    this.freedBy.fill(instruction, start, start + columns);
    this.reservations.delete(start);
    this.reserved.fill(0, start, start + columns);
    this.cells.fill(-1, start * TMEM_LANES, (start + columns) * TMEM_LANES);
    this.shadow?.forget(start * COLUMN_BYTES, columns * COLUMN_BYTES);
  }

  checkFreed(last: Warp): void {
    for (const { columns, instruction } of this.reservations.values()) {
      last.grid.reporter.error("tmem", instruction, null, () => ({
        message: `tensor memory leak: block ${this.block.name} exits without freeing these ${columns} columns`,
        notes: [
          {
            message: "missing: tcgen05.dealloc before the block exits here",
            location: locate(last.instruction),
          },
        ],
      }));
    }
  }

  requireColumns(warp: Warp, lane: number, first: number, count: number): void {
    for (let column = first; column < first + count; column++) {
      if (this.reserved[column] === 1) continue;
      const held = [...this.reservations].map(([start, { columns }]) => `${start}-${start + columns - 1}`);
      const free = this.freedBy[column];
      warp.fail(
        "out-of-range",
        lane,
        `uses tensor memory columns ${first}-${first + count - 1}, but block ${this.block.name} holds ${held.join(", ") || "none"}`,
        free
          ? [
              {
                message: "they were freed here; missing before it: a barrier that follows every use",
                location: locate(free),
              },
            ]
          : [],
      );
    }
  }

  /** Checks and records an access to a rectangle of cells. */
  touch(
    order: WarpOrder,
    access: Access,
    lane: number,
    lanes: number,
    column: number,
    columns: number,
  ): void {
    const start = column * COLUMN_BYTES + lane * CELL_BYTES;
    if (lanes === TMEM_LANES) this.shadow?.touch(order, access, start, columns * COLUMN_BYTES);
    else
      for (let index = 0; index < columns; index++)
        this.shadow?.touch(order, access, start + index * COLUMN_BYTES, lanes * CELL_BYTES);
  }
}
