/** Words the state of warps that cannot go on. */
import { alg, Graph } from "graphlib";
import { shortName } from "../checks/access.ts";
import { formatRanges, type SimNote, SimulatorError } from "../diagnostics.ts";
import { describeLanes } from "../lanes.ts";
import { type Instruction, TRUE } from "../program/program.ts";
import { locate } from "../ptx/source.ts";
import type { Cluster } from "./cluster.ts";
import type { Warp } from "./warp.ts";

const MAX_NOTES = 40;

/** Warps of one block that are in the same state. */
interface Party {
  readonly warps: Warp[];
  readonly instruction: Instruction;
  readonly state: string;
  readonly awaited: readonly Warp[];
}

export function nameWarps(warps: readonly Warp[]): string {
  const blocks = [...new Set(warps.map(({ block }) => block))];
  const names = blocks.map((block) => {
    const indices = [...new Set(warps.filter((warp) => warp.block === block).map(({ index }) => index))].sort(
      (a, b) => a - b,
    );
    return `${indices.length === 1 ? "warp" : "warps"} ${formatRanges(indices)} of block ${block.name}`;
  });
  return names.join(" and ");
}

function partiesOf(warps: readonly Warp[]): Party[] {
  const parties = new Map<string, Party>();
  for (const warp of warps.toSorted((a, b) => a.block.index - b.block.index || a.index - b.index)) {
    for (const { pc, mask, wait, waitsAt } of warp.groups) {
      const instruction = wait ? waitsAt : warp.grid.program.code[pc];
      const lanes = mask === warp.live ? "" : ` (${describeLanes(mask)})`;
      const state = `${lanes}: ${wait ? `waiting ${wait.describe()}` : "running"}`;
      const key = `${warp.block.index} ${instruction.offset} ${state}`;
      const party = parties.get(key) ?? { warps: [], instruction, state, awaited: wait?.awaited() ?? [] };
      party.warps.push(warp);
      parties.set(key, party);
    }
  }
  return [...parties.values()];
}

function noteOn({ warps, instruction, state }: Party): SimNote {
  return { message: nameWarps(warps) + state, location: locate(instruction) };
}

export function describeWarps(warps: readonly Warp[]): SimNote[] {
  return partiesOf(warps).slice(0, MAX_NOTES).map(noteOn);
}

/** Whether some lane of the warp could still come to an instruction that `wanted` accepts. */
export function canReach(warp: Warp, wanted: (instruction: Instruction) => boolean): boolean {
  const { code } = warp.grid.program;
  const reached = new Set(warp.groups.map(({ pc }) => pc));
  for (const pc of reached) {
    const instruction = code[pc];
    if (wanted(instruction)) return true;
    for (const target of instruction.targets ?? []) reached.add(target.pc);
    if (instruction.targets === null || instruction.guard !== TRUE) reached.add(pc + 1);
  }
  return false;
}

/** The shortest round of parties that wait for one another, if there is one. */
function waitCycle(parties: readonly Party[]): Party[] | undefined {
  const graph = new Graph();
  for (const [from, { awaited }] of parties.entries()) {
    for (const [to, { warps }] of parties.entries()) {
      if (from !== to && warps.some((warp) => awaited.includes(warp))) graph.setEdge(`${from}`, `${to}`);
    }
  }
  const rounds = alg.findCycles(graph).flatMap((component) =>
    component.flatMap((start) => {
      const paths = alg.dijkstra(graph, start);
      return (graph.predecessors(start) ?? [])
        .filter((last) => component.includes(last))
        .map((last) => {
          const round = [last];
          while (round[0] !== start) round.unshift(paths[round[0]].predecessor);
          return round.map((node) => parties[Number(node)]);
        });
    }),
  );
  // A round through an mbarrier says more than one between warps that idle at the final barrier.
  const cost = (round: readonly Party[]): number =>
    round.length + round.filter(({ state }) => !state.includes("mbarrier")).length;
  return rounds.sort((a, b) => cost(a) - cost(b))[0];
}

export function deadlockError(clusters: readonly Cluster[], unstarted: number): SimulatorError {
  const warps = clusters.flatMap((cluster) => cluster.warps);
  const parties = partiesOf(warps).slice(0, MAX_NOTES);
  const notes = parties.map(noteOn);
  const cycle = waitCycle(parties);
  if (cycle) {
    const steps = cycle.map((party) => `${nameWarps(party.warps)} at line ${locate(party.instruction).line}`);
    notes.push({
      message: `the cycle, in which each waits for the next: ${[...steps, steps[0]].join(" -> ")}`,
    });
  } else
    notes.push({
      message: "there is no cycle: an arrival, a commit or some bytes that a wait needs are never sent",
    });
  const exited = clusters[0].blocks.flatMap((block) => block.warps).filter(({ live }) => live === 0);
  if (exited.length > 0) notes.push({ message: `already exited: ${nameWarps(exited)}` });
  if (unstarted > 0 && clusters.length > 1)
    notes.push({ message: `${unstarted} more clusters cannot start until one of these ends` });

  const diverged = warps.find(({ groups }) => groups.filter(({ wait }) => wait?.kind === "lanes").length > 1);
  if (diverged) {
    const { waitsAt } = diverged.groups.find(({ wait }) => wait?.kind === "lanes") ?? diverged.groups[0];
    const message = `the lanes of ${nameWarps([diverged])} must run ${shortName(waitsAt)} together, but they have gone different ways`;
    return new SimulatorError("divergence", message, locate(waitsAt), notes);
  }
  const first = cycle?.[0] ?? parties.find(({ state }) => state.includes("mbarrier")) ?? parties[0];
  return new SimulatorError("deadlock", "deadlock: no warp can go on", locate(first.instruction), notes);
}
