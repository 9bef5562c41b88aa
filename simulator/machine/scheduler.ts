import { LIMITS } from "../limits.ts";
import { Cluster } from "./cluster.ts";
import { deadlockError } from "./deadlock.ts";
import { type Grid, volume } from "./grid.ts";

/**
 * Runs the clusters of a grid one after another, so that memory stays flat and time linear. The checker does
 * not rely on that order. A further cluster starts early only while all the running ones spin on memory.
 * In a cooperative launch they all start together.
 */
export class Scheduler {
  private finishedSteps = 0;
  private resident: Cluster[] = [];
  private readonly grid: Grid;

  constructor(grid: Grid) {
    this.grid = grid;
  }

  get steps(): number {
    return this.resident.reduce((sum, cluster) => sum + cluster.steps, this.finishedSteps);
  }

  run(onProgress?: (started: number, clusters: number) => void): void {
    const { grid } = this;
    const clusters = volume(grid.clusterCounts);
    const report = (): void => onProgress?.(grid.nextCluster - this.resident.length + 1, clusters);
    let idlePolls = 0;
    while (grid.workspace && grid.nextCluster < clusters)
      this.resident.push(new Cluster(grid, grid.nextCluster++));
    while (this.resident.length > 0 || grid.nextCluster < clusters) {
      const { progress } = grid;
      for (const cluster of this.resident) cluster.run(report);
      this.retireFinished();
      // Stop before another cluster starts or a poll wakes: only warps that wait may be left.
      if (grid.reporter.errors > 0) break;
      if (grid.progress !== progress) idlePolls = 0;
      const hasRoom = (this.resident.length + 1) * volume(grid.clusterShape) <= LIMITS.residentBlocks;
      const allSpin = this.resident.every((cluster) => cluster.isPolling("memory poll"));
      if (allSpin && hasRoom && grid.nextCluster < clusters) {
        this.resident.push(new Cluster(grid, grid.nextCluster++));
        report();
      } else if (this.resident.length > 0) {
        if (++idlePolls > LIMITS.idlePolls) throw deadlockError(this.resident, clusters - grid.nextCluster);
        for (const cluster of this.resident) cluster.wakePolls();
      }
    }
    // A race may be the cause of a hang, or a symptom of it: show both.
    const stuck = this.resident.filter((cluster) => !cluster.isPolling("memory poll"));
    if (stuck.length > 0) throw deadlockError(stuck, 0);
  }

  private retireFinished(): void {
    for (const cluster of this.resident) {
      if (cluster.warps.length > 0) continue;
      this.finishedSteps += cluster.steps;
      cluster.recycleRegisters();
    }
    this.resident = this.resident.filter((cluster) => cluster.warps.length > 0);
  }
}
