/** Shadow memory: for each address, the last write and the reads and atomics since. */

import { firstLane } from "../lanes.ts";
import { LIMITS } from "../limits.ts";
import { type Access, EACH_LANE, strongMismatch } from "./access.ts";
import { checkPair, isOrdered, type Place, reportSameValue, reportUninitialized } from "./conflicts.ts";
import type { Released } from "./flags.ts";
import { type Entry, PAGE_BYTES, PAGE_SHIFT, ShadowPage } from "./shadow-page.ts";
import type { WarpOrder } from "./warp-order.ts";

const MAX_CELL_BYTES = 64;

/** A write that replaces everything known about its bytes. */
function isExclusive({ kind }: Access): boolean {
  return kind.writes && !kind.strong;
}

function sameClass(a: Access, b: Access): boolean {
  return (
    a.kind.writes === b.kind.writes &&
    a.kind.strong === b.kind.strong &&
    a.kind.unit === b.kind.unit &&
    a.kind.scope === b.kind.scope
  );
}

/** Two threads of a block that store the same value, as compilers make them do for replicated data. */
function mayDuplicate(prior: Access, access: Access): boolean {
  return prior.kind === access.kind && prior.actor.block === access.actor.block;
}

export interface Write {
  readonly access: Access;
  readonly lane: number;
}

export class Shadow {
  /** What was released by the atomics and stores on each address. */
  readonly releases = new Map<number, Released>();
  private readonly pages: (ShadowPage | undefined)[];
  private readonly place: Place;
  private checkedWrite: Access | null = null;
  private checkedAccess: Access | null = null;
  private checkedLanes = 0;
  /** The last list that `retire` made, the list that it started from, and the cluster that it was made for. */
  private retired: Entry | null = null;
  private retiredFrom: Entry | null = null;
  private retiredIn = -1;

  constructor(place: Place, size: number) {
    this.place = place;
    this.pages = new Array(Math.ceil(size / PAGE_BYTES));
  }

  /**
   * Checks and records an access by the lane that `order` has in focus. `unchanged` says that a write stores
   * what the bytes already hold.
   */
  touch(order: WarpOrder, access: Access, offset: number, size: number, unchanged: boolean = false): void {
    const lane = access.lane === EACH_LANE ? order.lane : 0;
    const exclusive = isExclusive(access);
    this.place.visit?.(order, access, lane);
    for (let at = offset, end = offset + size; at < end; ) {
      const start = at & (PAGE_BYTES - 1);
      const length = Math.min(end - at, PAGE_BYTES - start);
      const page = this.page(at >>> PAGE_SHIFT, firstLane(start | length | MAX_CELL_BYTES));
      const { shift } = page;
      for (
        let cell = start >> shift, last = (start + length) >> shift;
        cell < last;
        cell++, at += 1 << shift
      ) {
        if (exclusive) this.write(order, access, lane, page, cell, at, unchanged);
        else this.share(order, access, lane, page, cell, at);
      }
    }
  }

  private page(index: number, shift: number): ShadowPage {
    let page = this.pages[index];
    if (page === undefined || shift < page.shift) {
      page = page ? page.refined(shift) : new ShadowPage(shift);
      this.pages[index] = page;
    }
    return page;
  }

  private write(
    order: WarpOrder,
    access: Access,
    lane: number,
    page: ShadowPage,
    cell: number,
    at: number,
    unchanged: boolean,
  ): void {
    const last = page.lastWrite(cell);
    if (last !== undefined) {
      const lastLane = page.lastWriteLane(cell);
      if (unchanged && mayDuplicate(last, access) && !isOrdered(order, last, lastLane)) {
        if (last.instruction !== access.instruction)
          reportSameValue(order, last, lastLane, access, this.place, at);
        this.record(access, lane, page, cell);
        return;
      }
      this.checkLastWrite(order, last, lastLane, access, at);
    } else if (access.kind.reads) this.checkInitialized(order, access, page, cell, at);
    if (page.newest(cell) !== undefined) {
      for (let entry = page.entries(cell); entry; entry = entry.older) {
        if (!(unchanged && mayDuplicate(entry.access, access))) this.checkEntry(order, entry, access, at);
      }
    }
    page.overwrite(cell, access, lane);
  }

  private share(
    order: WarpOrder,
    access: Access,
    lane: number,
    page: ShadowPage,
    cell: number,
    at: number,
  ): void {
    const last = page.lastWrite(cell);
    if (last === undefined) {
      if (access.kind.reads) this.checkInitialized(order, access, page, cell, at);
    } else if (!page.hasSharedWrites || !this.followsDuplicate(order, page, cell)) {
      this.checkLastWrite(order, last, page.lastWriteLane(cell), access, at);
    }
    const { writes, strong } = access.kind;
    if (writes ? page.hasPlainReads : page.hasSharedWrites && !strong) {
      for (let entry = page.entries(cell); entry; entry = entry.older) {
        const other = entry.access.kind;
        if (other.strong !== strong && (writes ? !other.writes : other.writes))
          this.checkEntry(order, entry, access, at);
      }
    }
    if (access.kind.unit !== 0) {
      page.noteStrong(access);
      for (let entry = page.hasUnlikeStrong ? page.entries(cell) : null; entry; entry = entry.older) {
        if ((writes || entry.access.kind.writes) && strongMismatch(entry.access, access))
          this.checkEntry(order, entry, access, at);
      }
    }
    this.record(access, lane, page, cell);
  }

  /** Neighbouring cells mostly have the same last write, and one verdict holds for them all. */
  private checkLastWrite(order: WarpOrder, last: Access, lastLane: number, access: Access, at: number): void {
    const lanes = 64 * lastLane + order.lane;
    if (last === this.checkedWrite && access === this.checkedAccess && lanes === this.checkedLanes) return;
    this.checkedWrite = last;
    this.checkedAccess = access;
    this.checkedLanes = lanes;
    checkPair(order, last, lastLane, access, this.place, at);
  }

  /** When several threads stored the same value, a reader need only follow one of them. */
  private followsDuplicate(order: WarpOrder, page: ShadowPage, cell: number): boolean {
    const last = page.lastWrite(cell);
    if (last && isOrdered(order, last, page.lastWriteLane(cell))) return false;
    for (let entry = page.entries(cell); entry; entry = entry.older) {
      const { access, lanes } = entry;
      for (let rest = isExclusive(access) ? lanes : 0; rest !== 0; rest &= rest - 1) {
        if (isOrdered(order, access, firstLane(rest))) return true;
      }
    }
    return false;
  }

  private checkEntry(order: WarpOrder, entry: Entry, access: Access, at: number): void {
    for (let rest = entry.lanes; rest !== 0; rest &= rest - 1) {
      checkPair(order, entry.access, firstLane(rest), access, this.place, at);
    }
  }

  private checkInitialized(
    order: WarpOrder,
    access: Access,
    page: ShadowPage,
    cell: number,
    at: number,
  ): void {
    if (this.place.wasInitialized(at, 1 << page.shift) || page.isWritten(cell)) return;
    reportUninitialized(order, access, this.place, at);
  }

  /** Adds a read or an atomic. It stands in for earlier ones of its agent, and for all but one of other clusters. */
  private record(access: Access, lane: number, page: ShadowPage, cell: number): void {
    const bit = 1 << lane;
    const newest = page.newest(cell);
    if (newest === access) {
      page.addLanes(cell, bit);
      return;
    }
    if (newest !== undefined) {
      const lanes = survivingLanes(newest, page.newestLanes(cell), access, bit);
      if (lanes !== 0)
        page.setOlder(cell, this.retire(page.older(cell), newest, lanes, access.actor.cluster));
    }
    page.setNewest(cell, access, bit);
  }

  /** Puts an access in front of the older ones, and drops those that it makes needless. */
  private retire(older: Entry | null, access: Access, lanes: number, cluster: number): Entry {
    const { retired } = this;
    if (
      retired?.access === access &&
      retired.lanes === lanes &&
      older === this.retiredFrom &&
      cluster === this.retiredIn
    )
      return retired;
    this.retired = { access, lanes, older: stillNeeded(older, access, lanes, cluster, 1) };
    this.retiredFrom = older;
    this.retiredIn = cluster;
    return this.retired;
  }

  /** Checks a write to whole pages, without recording it. */
  checkAfterAll(order: WarpOrder, access: Access, offset: number, size: number): void {
    for (let start = offset; start < offset + size; start += PAGE_BYTES) {
      const page = this.pages[start / PAGE_BYTES];
      for (let cell = 0; page && cell < PAGE_BYTES >> page.shift; cell++) {
        const at = start + (cell << page.shift);
        const last = page.lastWrite(cell);
        if (last) checkPair(order, last, page.lastWriteLane(cell), access, this.place, at);
        for (let entry = page.entries(cell); entry; entry = entry.older)
          this.checkEntry(order, entry, access, at);
      }
    }
  }

  /** The last plain write of each cell in the range. */
  lastWrites(offset: number, size: number): Write[] {
    const writes: Write[] = [];
    for (let at = offset; at < offset + size; ) {
      const page = this.pages[at >>> PAGE_SHIFT];
      const cell = (at & (PAGE_BYTES - 1)) >> (page?.shift ?? 0);
      const access = page?.lastWrite(cell);
      if (page && access) writes.push({ access, lane: page.lastWriteLane(cell) });
      at += page ? 1 << page.shift : MAX_CELL_BYTES;
    }
    return writes;
  }

  /** A weak write ends what was released on the addresses that it covers. */
  dropReleases(offset: number, size: number): void {
    for (const at of this.releases.keys()) if (at >= offset && at < offset + size) this.releases.delete(at);
  }

  forget(offset: number, size: number): void {
    this.pages.fill(undefined, offset / PAGE_BYTES, (offset + size) / PAGE_BYTES);
  }

  /** Sets the flag of each byte that was written. */
  markWritten(flags: Uint8Array): void {
    this.pages.forEach((page, index) => {
      for (let cell = 0; page && cell < PAGE_BYTES >> page.shift; cell++) {
        const start = index * PAGE_BYTES + (cell << page.shift);
        if (page.isWritten(cell)) flags.fill(1, start, start + (1 << page.shift));
      }
    });
  }
}

function survivingLanes(old: Access, lanes: number, access: Access, accessLanes: number): number {
  const replaced =
    old.agent === access.agent && old.actor.cluster === access.actor.cluster && sameClass(old, access);
  return replaced ? lanes & ~accessLanes : lanes;
}

/** What `access` leaves of a list that has `kept` entries before it. */
function stillNeeded(
  list: Entry | null,
  access: Access,
  lanes: number,
  cluster: number,
  kept: number,
): Entry | null {
  if (list === null) return null;
  const old = list.access;
  const bothForeign = access.actor.cluster !== cluster && old.actor.cluster !== cluster;
  // The oldest entry outlasts the limit: it is the one from another cluster, if there is one.
  const isBeyondLimit = kept >= LIMITS.accessesPerAddress - 1 && list.older !== null;
  const left =
    isBeyondLimit || (bothForeign && sameClass(old, access))
      ? 0
      : survivingLanes(old, list.lanes, access, lanes);
  const older = stillNeeded(list.older, access, lanes, cluster, left === 0 ? kept : kept + 1);
  if (left === 0) return older;
  return left === list.lanes && older === list.older ? list : { access: old, lanes: left, older };
}
