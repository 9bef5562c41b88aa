import { type Access, Scope } from "./access.ts";

export const PAGE_SHIFT = 10;
export const PAGE_BYTES = 1 << PAGE_SHIFT;

/** An access, and which of its lanes touched the cell. */
export interface Entry {
  readonly access: Access;
  readonly lanes: number;
  /** Lists never change, so cells with the same history share one. */
  readonly older: Entry | null;
}

function repeatEach<T>(items: ArrayLike<T>, times: number): T[] {
  const repeated = new Array<T>(items.length * times);
  for (let index = 0; index < repeated.length; index++) repeated[index] = items[(index / times) | 0];
  return repeated;
}

/**
 * The shadow of 1 KiB, in cells as large as every access so far allows. A cell has its last plain write and a
 * list of the accesses since, of which the newest is held without an entry. Each table is made on first use.
 */
export class ShadowPage {
  /** A cell has 2 ** shift bytes. */
  readonly shift: number;
  /** Some list has held an atomic or a duplicate write. */
  hasSharedWrites = false;
  hasPlainReads = false;
  /** Some two strong accesses differ in size, or come from different blocks while one has a narrow scope. */
  hasUnlikeStrong = false;
  private firstStrong: Access | null = null;
  private hasSeveralBlocks = false;
  private hasNarrowScope = false;
  private writes: (Access | undefined)[] | null = null;
  private writeLanes: number[] = [];
  private newestAccesses: (Access | undefined)[] | null = null;
  private newestMasks: Int32Array = NO_MASKS;
  private olderEntries: (Entry | null)[] | null = null;

  constructor(shift: number) {
    this.shift = shift;
  }

  private table<T>(value: T): T[] {
    return new Array<T>(PAGE_BYTES >> this.shift).fill(value);
  }

  refined(shift: number): ShadowPage {
    const page = new ShadowPage(shift);
    const times = 1 << (this.shift - shift);
    page.hasSharedWrites = this.hasSharedWrites;
    page.hasPlainReads = this.hasPlainReads;
    page.hasUnlikeStrong = this.hasUnlikeStrong;
    page.firstStrong = this.firstStrong;
    page.hasSeveralBlocks = this.hasSeveralBlocks;
    page.hasNarrowScope = this.hasNarrowScope;
    page.writes = this.writes && repeatEach(this.writes, times);
    page.writeLanes = repeatEach(this.writeLanes, times);
    page.newestAccesses = this.newestAccesses && repeatEach(this.newestAccesses, times);
    page.newestMasks = new Int32Array(repeatEach(this.newestMasks, times));
    page.olderEntries = this.olderEntries && repeatEach(this.olderEntries, times);
    return page;
  }

  noteStrong(access: Access): void {
    this.firstStrong ??= access;
    this.hasSeveralBlocks ||= access.actor.block !== this.firstStrong.actor.block;
    this.hasNarrowScope ||= access.kind.scope !== Scope.grid;
    this.hasUnlikeStrong ||=
      access.kind.unit !== this.firstStrong.kind.unit || (this.hasSeveralBlocks && this.hasNarrowScope);
  }

  lastWrite(cell: number): Access | undefined {
    return this.writes === null ? undefined : this.writes[cell];
  }

  lastWriteLane(cell: number): number {
    return this.writeLanes[cell];
  }

  isWritten(cell: number): boolean {
    if (this.lastWrite(cell) !== undefined) return true;
    for (let entry = this.hasSharedWrites ? this.entries(cell) : null; entry; entry = entry.older)
      if (entry.access.kind.writes) return true;
    return false;
  }

  overwrite(cell: number, access: Access, lane: number): void {
    if (this.writes === null) {
      this.writes = this.table<Access | undefined>(undefined);
      this.writeLanes = this.table(0);
    }
    this.writes[cell] = access;
    this.writeLanes[cell] = lane;
    if (this.newestAccesses !== null) this.newestAccesses[cell] = undefined;
    if (this.olderEntries !== null) this.olderEntries[cell] = null;
  }

  newest(cell: number): Access | undefined {
    return this.newestAccesses === null ? undefined : this.newestAccesses[cell];
  }

  newestLanes(cell: number): number {
    return this.newestMasks[cell];
  }

  addLanes(cell: number, lanes: number): void {
    this.newestMasks[cell] |= lanes;
  }

  setNewest(cell: number, access: Access, lanes: number): void {
    if (this.newestAccesses === null) {
      this.newestAccesses = this.table<Access | undefined>(undefined);
      this.newestMasks = new Int32Array(this.newestAccesses.length);
    }
    this.newestAccesses[cell] = access;
    this.newestMasks[cell] = lanes;
    if (access.kind.writes) this.hasSharedWrites = true;
    else if (!access.kind.strong) this.hasPlainReads = true;
  }

  older(cell: number): Entry | null {
    return this.olderEntries === null ? null : this.olderEntries[cell];
  }

  setOlder(cell: number, list: Entry): void {
    this.olderEntries ??= this.table<Entry | null>(null);
    this.olderEntries[cell] = list;
  }

  /** The whole list, newest first. */
  entries(cell: number): Entry | null {
    const access = this.newest(cell);
    return access === undefined ? null : { access, lanes: this.newestMasks[cell], older: this.older(cell) };
  }
}

const NO_MASKS = new Int32Array(0);
