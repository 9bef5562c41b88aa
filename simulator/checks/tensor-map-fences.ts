/**
 * TMA reads a tensor map through a cache of its own. A map that the launch writes in global memory must be released
 * to that proxy, and then acquired in each block that uses it.
 */

import { Allocation } from "../machine/region.ts";
import { TENSOR_MAP_BYTES } from "../machine/tensor-map.ts";
import type { Warp } from "../machine/warp.ts";
import { locate } from "../ptx/source.ts";
import type { Access, Actor } from "./access.ts";
import { describeAccess, KINDS, WarpAgent } from "./access.ts";
import type { Clock } from "./knowledge.ts";
import { joinClocks, knownByFlags, NO_CLOCK, timeOf } from "./knowledge.ts";
import type { Write } from "./shadow.ts";

/** A `fence.proxy.tensormap::generic.acquire`, and the writes of its map that were released before it. */
interface Acquisition {
  readonly block: number;
  readonly time: number;
  readonly writes: readonly Access[];
}

export class TensorMapFences {
  /** By cluster, what its release fences have covered. */
  private readonly released = new Map<number, Clock>();
  /** By the map's address, each warp's fence. */
  private readonly acquired = new Map<number, Map<Actor, Acquisition>>();

  release({ order }: Warp, mask: number): void {
    if (!order) return;
    const { cluster } = order.actor;
    this.released.set(cluster, joinClocks(this.released.get(cluster) ?? NO_CLOCK, order.release(mask).seen));
  }

  private isReleased({ access, lane }: Write): boolean {
    const covered = this.released.get(access.actor.cluster) ?? NO_CLOCK;
    return access.kind === KINDS.tensorMapCopy || timeOf(covered, access.agent + lane) >= access.time;
  }

  /** The map lies at `offset` in the region that the warp has just resolved. */
  acquire({ order, region, actor }: Warp, lane: number, offset: number): void {
    if (!order || !(region instanceof Allocation) || !region.shadow) return;
    const { observed } = order.focus(lane).view;
    const hasRun = ({ access: { actor: writer, time } }: Write): boolean => {
      const agent = writer.firstAgent + WarpAgent.passed;
      return (
        (writer.cluster === actor.cluster && order.knows(agent, time)) ||
        knownByFlags(observed, writer.cluster, agent, time)
      );
    };
    const writes = region.shadow
      .lastWrites(offset, TENSOR_MAP_BYTES)
      .filter((write) => this.isReleased(write) && hasRun(write))
      .map(({ access }) => access);
    const fences = this.acquired.get(region.address + offset) ?? new Map<Actor, Acquisition>();
    this.acquired.set(region.address + offset, fences);
    // Others may know of the earlier fence alone, so one that adds nothing does not replace it.
    if (writes.every((write) => fences.get(actor)?.writes.includes(write))) return;
    fences.set(actor, { block: actor.block, time: order.now, writes });
  }

  checkUse(warp: Warp, lane: number, offset: number): void {
    const { order, region, instruction } = warp;
    if (!order || !(region instanceof Allocation) || !region.shadow) return;
    region.shadow.touch(
      order.focus(lane),
      order.laneAccess(KINDS.load, instruction),
      offset,
      TENSOR_MAP_BYTES,
    );
    const known = [...(this.acquired.get(region.address + offset) ?? [])].filter(
      ([{ firstAgent }, { block, time }]) =>
        block === order.actor.block && order.knows(firstAgent + WarpAgent.passed, time),
    );
    const stale = region.shadow
      .lastWrites(offset, TENSOR_MAP_BYTES)
      .find(({ access }) => !known.some(([, { writes }]) => writes.includes(access)));
    if (!stale) return;
    const step = this.isReleased(stale)
      ? "fence.proxy.tensormap::generic.acquire on this map, in the block that uses it, between the two"
      : "fence.proxy.tensormap::generic.release after the write, and then an .acquire in the block that uses the map";
    order.reporter.departure("tensormap-fence", "fence", instruction, () => ({
      message: `no tensor map fence: ${warp.describe(lane)} uses the map at ${region.describe(offset)}, and may get an older one`,
      notes: [
        {
          message: `${describeAccess(stale.access, stale.lane)} writes the map`,
          location: locate(stale.access.instruction),
        },
        { message: `missing: ${step}` },
      ],
    }));
  }
}
