/**
 * A warp: its registers, and the groups of lanes that have diverged within it.
 *
 * The group that is furthest behind runs first, and groups merge when they reach the same instruction. A
 * collective instruction holds its group until all its members have come.
 */

import { type Actor, describeThread, shortName, WHOLE_WARP } from "../checks/access.ts";
import { WarpOrder } from "../checks/warp-order.ts";
import { WgmmaTracker } from "../checks/wgmma-tracker.ts";
import { type SimDiagnosticKind, type SimNote, SimulatorError } from "../diagnostics.ts";
import { ALL_LANES, describeLanes, firstLane } from "../lanes.ts";
import { ALIGNED, INDEPENDENT, type Instruction, type PredicateRef, SLOT } from "../program/program.ts";
import { RegisterStates } from "../program/unwritten-registers.ts";
import { locate } from "../ptx/source.ts";
import type { Block } from "./block.ts";
import type { Grid } from "./grid.ts";
import { POISON, Region } from "./region.ts";
import { registerFile } from "./register-file.ts";
import { loadSpecialRegisters } from "./special-registers.ts";

/** Why some lanes cannot run. */
export interface Wait {
  readonly kind: "barrier" | "lanes" | "mbarrier poll" | "memory poll";
  ready(): boolean;
  /** Completes "waits ...", for a deadlock report. */
  describe(): string;
  /** The warps that could end the wait. */
  awaited(): readonly Warp[];
}

export interface LaneGroup {
  pc: number;
  mask: number;
  wait: Wait | null;
  /** The instruction that made it wait. */
  waitsAt: Instruction;
  /** It has yet to run the collective instruction at `pc`. */
  gathering: boolean;
}

/** Lanes that wait for each other at instructions of one kind, wherever these are. */
interface Meeting {
  readonly members: number;
  arrived: number;
  readonly finish: (lanes: number) => Wait | null;
  /** Set once all have come: what they wait for next, if anything. */
  next?: Wait | null;
}

const NO_LOCAL_MEMORY = new Region(0);

export class Warp {
  readonly grid: Grid;
  readonly block: Block;
  readonly index: number;
  readonly actor: Actor;
  readonly ints: Int32Array;
  readonly floats: Float32Array;
  readonly predicates: Int32Array;
  readonly local: Region = NO_LOCAL_MEMORY;
  readonly stackPointers: number[];
  /** Null without checks. */
  readonly order: WarpOrder | null;
  readonly wgmma: WgmmaTracker | null;
  readonly registerStates: RegisterStates | null;
  /** The lanes that have not exited. */
  live: number;
  groups: LaneGroup[];
  instruction: Instruction;
  /** Where the last address that was resolved points. */
  region: Region = NO_LOCAL_MEMORY;
  /** The carry flag of each lane. */
  carry = 0;
  private group: LaneGroup;
  private interrupted = false;
  private yielding = false;
  private meetings: Map<string, Meeting> | null = null;
  private polls: Map<Instruction, string> | null = null;

  constructor(block: Block, index: number, actor: Actor, lanes: number) {
    const { grid, agents } = block.cluster;
    const { program } = grid;
    this.grid = grid;
    this.block = block;
    this.index = index;
    this.actor = actor;
    this.ints = registerFile(block);
    this.floats = new Float32Array(this.ints.buffer);
    this.predicates = new Int32Array(program.predicates);
    this.stackPointers = new Array(32).fill(program.localBytes);
    if (program.localBytes > 0) {
      this.local = new Region(32 * program.localBytes);
      this.local.bytes.fill(POISON);
    }
    this.order = grid.checks ? new WarpOrder(actor, agents, block.initialKnowledge, grid.reporter) : null;
    this.wgmma = this.order && new WgmmaTracker(this.order, program.registerNames);
    this.registerStates = this.order && new RegisterStates(program.suspectRegisters);
    this.live = (ALL_LANES >>> (32 - lanes)) | 0;
    this.instruction = program.code[0];
    this.group = { pc: 0, mask: this.live, wait: null, waitsAt: this.instruction, gathering: false };
    this.groups = [this.group];
    loadSpecialRegisters(this);
  }

  predicate(ref: PredicateRef): number {
    return this.predicates[ref >> 1] ^ -(ref & 1);
  }

  setPredicate(ref: PredicateRef, mask: number, values: number): void {
    this.predicates[ref >> 1] = (this.predicates[ref >> 1] & ~mask) | (values & mask);
  }

  /** An unsigned value of 32 or 64 bits, which is exact below 2 ** 53. */
  unsigned(slot: number, lane: number, bits: number): number {
    return (
      (this.ints[slot + lane] >>> 0) + (bits === 64 ? (this.ints[slot + SLOT + lane] >>> 0) * 2 ** 32 : 0)
    );
  }

  /** The lanes of `mask` in which a slot holds `value`. */
  lanesWith(slot: number, value: number, mask: number): number {
    let lanes = 0;
    for (let lane = 0; lane < 32; lane++) if (this.ints[slot + lane] === value) lanes |= 1 << lane;
    return lanes & mask;
  }

  /** The value that all the lanes in `mask` must agree on. */
  uniform(slot: number, mask: number, what: string): number {
    const value = this.ints[slot + firstLane(mask)];
    const others = mask & ~this.lanesWith(slot, value, mask);
    if (others !== 0) {
      this.fail(
        "divergence",
        WHOLE_WARP,
        `lanes ${firstLane(mask)} and ${firstLane(others)} give different values for ${what}`,
      );
    }
    return value;
  }

  requireWholeWarp(mask: number): void {
    if (mask !== ALL_LANES)
      this.fail(
        "divergence",
        WHOLE_WARP,
        `all 32 lanes must take part, but the warp has only ${describeLanes(mask)} running`,
      );
  }

  /** The start of a report on the current instruction. */
  describe(lane: number): string {
    return `${shortName(this.instruction)} by ${describeThread(this.actor, lane)}`;
  }

  /** Ends the run. */
  fail(kind: SimDiagnosticKind, lane: number, message: string, notes: readonly SimNote[] = []): never {
    throw new SimulatorError(kind, `${this.describe(lane)}: ${message}`, locate(this.instruction), notes);
  }

  /** Counts an instruction that does the work of many. */
  charge(steps: number): void {
    this.block.cluster.steps += steps;
  }

  /** Runs at most `budget` instructions, and returns how many it ran. */
  run(budget: number): number {
    const { code } = this.grid.program;
    const { predicates } = this;
    let steps = 0;
    this.yielding = false;
    while (steps < budget && !this.yielding && this.selectGroup()) {
      const { group } = this;
      const nextGroupPc = this.nextGroupPc();
      this.interrupted = false;
      do {
        const instruction = code[group.pc++];
        const mask = group.mask & (predicates[instruction.guard >> 1] ^ -(instruction.guard & 1));
        steps++;
        if (mask === 0) continue;
        this.instruction = instruction;
        if (instruction.members !== INDEPENDENT && !this.gather(instruction, mask)) break;
        if (instruction.watched !== null) this.wgmma?.use(instruction, instruction.watched);
        instruction.run(this, mask);
      } while (!this.interrupted && steps < budget && group.pc < nextGroupPc);
    }
    return steps;
  }

  private selectGroup(): boolean {
    let chosen: LaneGroup | null = null;
    for (const group of this.groups) {
      if (group.wait?.ready()) {
        group.wait = null;
        group.gathering = false;
      }
      if (group.wait === null && (chosen === null || group.pc < chosen.pc)) chosen = group;
    }
    if (chosen === null) return false;
    this.group = chosen;
    if (this.groups.length > 1) this.absorb((other) => other.wait === null || other.gathering);
    return true;
  }

  /** Merges into the current group those at the same instruction that `canMerge` accepts. */
  private absorb(canMerge: (other: LaneGroup) => boolean): void {
    const { group } = this;
    for (let index = this.groups.length - 1; index >= 0; index--) {
      const other = this.groups[index];
      if (other === group || other.pc !== group.pc || !canMerge(other)) continue;
      group.mask |= other.mask;
      this.groups.splice(index, 1);
    }
  }

  private nextGroupPc(): number {
    let next = this.grid.program.code.length;
    for (const { pc, wait, gathering } of this.groups) {
      if ((wait === null || gathering) && pc > this.group.pc && pc < next) next = pc;
    }
    return next;
  }

  /** Whether a collective instruction may run. If not, the group waits before it. */
  private gather(instruction: Instruction, mask: number): boolean {
    const { group } = this;
    let members = ALL_LANES;
    if (instruction.members !== ALIGNED) members = this.memberMask(instruction.members, mask);
    else if (mask !== group.mask) {
      this.fail(
        "divergence",
        WHOLE_WARP,
        `an aligned instruction needs the whole warp, but its guard holds only in ${describeLanes(mask)}`,
      );
    }
    if ((members & this.live & ~group.mask) === 0) {
      if (mask === this.live) this.order?.converge();
      return true;
    }
    this.holdFor(group, members);
    return false;
  }

  private holdFor(group: LaneGroup, members: number): void {
    const missing = (): number => members & this.live & ~group.mask;
    group.pc--;
    group.gathering = true;
    group.waitsAt = this.instruction;
    group.wait = this.waitForLanes(missing, () => missing() === 0);
  }

  /** The union of the lanes' member masks, each of which must hold its own lane. */
  memberMask(slot: number, mask: number): number {
    let members = 0;
    for (let rest = mask; rest !== 0; rest &= rest - 1) {
      const lane = firstLane(rest);
      if (!(this.ints[slot + lane] & (1 << lane)))
        this.fail("divergence", lane, "the lane is not in its own member mask");
      members |= this.ints[slot + lane];
    }
    return members;
  }

  private waitForLanes(missing: () => number, ready: () => boolean): Wait {
    return {
      kind: "lanes",
      ready,
      describe: () => `for ${describeLanes(missing())} of the same warp`,
      awaited: () => [this],
    };
  }

  /** Gives the lanes in `mask` a group of their own, unless they are the whole of the current one. */
  private split(mask: number): LaneGroup {
    const { group } = this;
    this.interrupted = true;
    if (mask === group.mask) return group;
    group.mask &= ~mask;
    const branch: LaneGroup = { pc: group.pc, mask, wait: null, waitsAt: this.instruction, gathering: false };
    this.groups.push(branch);
    return branch;
  }

  jump(mask: number, pc: number): void {
    if (mask === this.group.mask && this.groups.length === 1) this.group.pc = pc;
    else this.split(mask).pc = pc;
  }

  /** The lanes go on from the next instruction once `wait` is over. */
  suspend(mask: number, wait: Wait | null): void {
    if (wait === null || wait.ready()) return;
    const group = this.split(mask);
    group.wait = wait;
    group.waitsAt = this.instruction;
  }

  /** Lets other warps run. */
  yield(): void {
    this.interrupted = true;
    this.yielding = true;
  }

  /** Whether this instruction's last poll, too, found things as `state` describes them. */
  pollsInVain(state: string): boolean {
    this.polls ??= new Map();
    const repeated = this.polls.get(this.instruction) === state;
    this.polls.set(this.instruction, state);
    return repeated;
  }

  /** Holds the lanes until all live `members` have come with the same key; then calls `finish` once. */
  meet(key: string, mask: number, members: number, finish: (lanes: number) => Wait | null): void {
    if ((members & this.live & ~mask) === 0) {
      this.suspend(mask, finish(mask));
      return;
    }
    this.meetings ??= new Map();
    const meeting = this.meetings.get(key) ?? { members, arrived: 0, finish };
    this.meetings.set(key, meeting);
    meeting.arrived |= mask;
    this.closeMeetings();
    const gathering = this.waitForLanes(
      () => members & this.live & ~meeting.arrived,
      () => meeting.next === null,
    );
    const current = (): Wait => meeting.next ?? gathering;
    this.suspend(mask, {
      get kind(): Wait["kind"] {
        return current().kind;
      },
      ready: () => current().ready(),
      describe: () => current().describe(),
      awaited: () => current().awaited(),
    });
  }

  private closeMeetings(): void {
    for (const [key, meeting] of this.meetings ?? []) {
      if (meeting.members & this.live & ~meeting.arrived) continue;
      this.meetings?.delete(key);
      meeting.next = meeting.finish(meeting.arrived);
    }
  }

  exit(mask: number): void {
    this.groups.splice(this.groups.indexOf(this.split(mask)), 1);
    this.live &= ~mask;
    this.closeMeetings();
    this.block.onExit(this, mask);
  }
}
