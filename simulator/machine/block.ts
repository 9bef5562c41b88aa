import { AGENTS_PER_WARP } from "../checks/access.ts";
import { BlockLifetime } from "../checks/block-lifetime.ts";
import type { Place } from "../checks/conflicts.ts";
import { type Knowledge, learn, NO_KNOWLEDGE } from "../checks/knowledge.ts";
import { Shadow } from "../checks/shadow.ts";
import { WarpgroupAgreement } from "../checks/warpgroup-agreement.ts";
import { hex } from "../diagnostics.ts";
import { FIRST_SHARED_OFFSET } from "./address-map.ts";
import type { Cluster } from "./cluster.ts";
import { coordinatesOf, type Dim3, volume } from "./grid.ts";
import type { MBarrier } from "./mbarrier.ts";
import { NamedBarrier } from "./named-barrier.ts";
import { POISON, Region } from "./region.ts";
import { RegisterPool } from "./register-pool.ts";
import { TensorMemory } from "./tensor-memory.ts";
import { Warp } from "./warp.ts";

/** A thread block, or CTA. */
export class Block implements Place {
  readonly space = "shared";
  readonly cluster: Cluster;
  readonly rank: number;
  readonly id: Dim3;
  /** Its place in the grid, with x running fastest. */
  readonly index: number;
  readonly name: string;
  readonly shared: Region;
  readonly warps: Warp[] = [];
  /** By offset. An invalidated one stays until its place is initialised again. */
  readonly mbarriers = new Map<number, MBarrier>();
  /** An agent that is at time 1 for whoever knows that this block has started. */
  readonly startAgent: number;
  readonly initialKnowledge: Knowledge;
  readonly visit: Place["visit"];
  readonly warpgroups: WarpgroupAgreement | null;
  liveWarps: number;
  private readonly lifetime: BlockLifetime | null;
  private readonly namedBarriers = new Map<number, NamedBarrier>();
  private tensorMemory: TensorMemory | null = null;
  private pool: RegisterPool | null = null;

  constructor(cluster: Cluster, rank: number) {
    const { grid, agents } = cluster;
    const [x, y, z] = coordinatesOf(rank, grid.clusterShape).map(
      (inner, axis) => cluster.id[axis] * grid.clusterShape[axis] + inner,
    );
    this.cluster = cluster;
    this.rank = rank;
    this.id = [x, y, z];
    this.index = x + grid.shape[0] * (y + grid.shape[1] * z);
    this.name = `(${this.id.join(",")})`;
    this.shared = new Region(grid.sharedEnd, this);
    this.shared.bytes.fill(POISON);
    this.startAgent = agents.allocate(1);
    this.initialKnowledge = grid.checks ? learn(NO_KNOWLEDGE, this.startAgent, 1) : NO_KNOWLEDGE;
    const lifetime = grid.checks ? new BlockLifetime(this) : null;
    this.lifetime = lifetime;
    this.visit = lifetime && ((order, access, lane) => lifetime.visit(order, access, lane));
    this.warpgroups = grid.checks ? new WarpgroupAgreement() : null;
    if (grid.checks) this.shared.shadow = new Shadow(this, grid.sharedEnd);
    const threads = volume(grid.blockShape);
    for (let warp = 0; 32 * warp < threads; warp++) {
      const actor = {
        cluster: cluster.index,
        block: this.index,
        blockName: this.name,
        warp,
        firstAgent: agents.allocate(AGENTS_PER_WARP),
      };
      this.warps.push(new Warp(this, warp, actor, Math.min(32, threads - 32 * warp)));
    }
    this.liveWarps = this.warps.length;
  }

  get tmem(): TensorMemory {
    this.tensorMemory ??= new TensorMemory(this);
    return this.tensorMemory;
  }

  get registerPool(): RegisterPool {
    this.pool ??= new RegisterPool(this);
    return this.pool;
  }

  namedBarrier(id: number): NamedBarrier {
    const barrier = this.namedBarriers.get(id) ?? new NamedBarrier(this, id);
    this.namedBarriers.set(id, barrier);
    return barrier;
  }

  /** The variable and the offset in it. */
  describe(offset: number): string {
    const { grid, blocks } = this.cluster;
    const below = [...grid.program.sharedOffsets].filter(([, start]) => start <= offset).at(-1);
    const place = below ? `${below[0].name}+${offset - below[1]}` : `address ${hex(offset)}`;
    return `shared memory at ${place}${blocks.length > 1 ? ` of block ${this.name}` : ""}`;
  }

  /** Cooperative groups reset their scratch bit by bit, whatever it holds. */
  wasInitialized(offset: number): boolean {
    return offset < FIRST_SHARED_OFFSET;
  }

  onExit(warp: Warp, mask: number): void {
    const { grid, barrier } = this.cluster;
    grid.signals++;
    grid.progress++;
    this.lifetime?.noteExit(warp, mask);
    barrier.onExit(warp, mask);
    if (warp.live !== 0) return;
    this.liveWarps--;
    for (const named of this.namedBarriers.values()) named.releaseIfFull();
    if (this.liveWarps > 0 || !grid.checks) return;
    this.lifetime?.checkEnd(warp);
    this.warpgroups?.checkEnd(warp);
    this.tensorMemory?.checkFreed(warp);
  }
}
