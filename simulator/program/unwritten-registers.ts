/**
 * Reports reads of registers that nothing has written. A dataflow analysis finds the few that some path may leave
 * unwritten, and only their instructions then keep a mask of the written lanes. Compilers spell an undefined value
 * as such a register and copy it freely, so a `mov` or a `selp` passes the state on, and reports nothing.
 */

import { ALL_LANES, firstLane } from "../lanes.ts";
import type { Warp } from "../machine/warp.ts";
import type { Instruction, OperandUse, PredicateRef } from "./program.ts";
import { FALSE, INDEPENDENT, SLOT, TRUE } from "./program.ts";
import type { Storage } from "./storage.ts";

/** Registers by their numbers: those of slots, and then those of predicates. */
interface Effect {
  readonly reads: readonly number[];
  readonly writes: readonly number[];
  /** Of a `mov` or a `selp` whose sources are all registers. Its result is written where one of them is. */
  readonly copies: readonly number[];
  readonly guard: number | null;
}

function effectOf({ opcode, guard }: Instruction, use: OperandUse, firstPredicate: number): Effect {
  const ofPredicate = (ref: PredicateRef): number => firstPredicate + (ref >> 1);
  const ofSlot = (slot: number): number => slot / SLOT;
  const values = use.reads.map(ofSlot);
  const tests = use.predicateReads.map(ofPredicate);
  const writes = [...use.writes.map(ofSlot), ...use.predicateWrites.map(ofPredicate)];
  const common = { writes, guard: guard === TRUE || guard === FALSE ? null : ofPredicate(guard) };
  if (opcode.startsWith("mov.")) return { ...common, reads: [], copies: [...values, ...tests] };
  if (opcode.startsWith("selp."))
    return { ...common, reads: tests, copies: values.length === 2 ? values : [] };
  return { ...common, reads: [...values, ...tests], copies: [] };
}

class RegisterSet {
  constructor(readonly words: Int32Array) {}

  has(register: number): boolean {
    return ((this.words[register >> 5] >> register) & 1) === 1;
  }

  /** Runs an instruction on the set of registers that may be unwritten. */
  step({ writes, copies, guard }: Effect): void {
    const mayBeUnwritten = copies.length > 0 && copies.every((register) => this.has(register));
    for (const register of writes) {
      if (mayBeUnwritten) this.words[register >> 5] |= 1 << register;
      else if (guard === null) this.words[register >> 5] &= ~(1 << register);
    }
  }

  /** Returns whether it grew. */
  include({ words }: RegisterSet): boolean {
    let gained = 0;
    for (let at = 0; at < words.length; at++) {
      gained |= words[at] & ~this.words[at];
      this.words[at] |= words[at];
    }
    return gained !== 0;
  }

  copy(): RegisterSet {
    return new RegisterSet(this.words.slice());
  }
}

/** The registers that some instruction may find unwritten. */
function findSuspects(
  code: readonly Instruction[],
  effects: readonly Effect[],
  registers: number,
): Set<number> {
  const atLabels = new Map<number, RegisterSet | null>(
    code.flatMap(({ targets }) => targets?.map(({ pc }) => [pc, null] as const) ?? []),
  );
  const suspects = new Set<number>();
  const reach = (pc: number, unwritten: RegisterSet): boolean => {
    const known = atLabels.get(pc);
    if (!known) atLabels.set(pc, unwritten.copy());
    return known?.include(unwritten) ?? true;
  };
  for (let again = true; again; ) {
    again = false;
    let unwritten: RegisterSet | null = new RegisterSet(new Int32Array((registers >> 5) + 1).fill(-1));
    for (let pc = 0; pc < code.length; pc++) {
      if (atLabels.has(pc)) {
        if (unwritten) reach(pc, unwritten);
        unwritten = atLabels.get(pc)?.copy() ?? null;
      }
      if (unwritten === null) continue;
      const effect = effects[pc];
      for (const register of effect.reads) if (unwritten.has(register)) suspects.add(register);
      for (const register of effect.copies) if (unwritten.has(register)) suspects.add(register);
      if (effect.guard !== null && unwritten.has(effect.guard)) suspects.add(effect.guard);
      unwritten.step(effect);
      const { targets, guard } = code[pc];
      if (targets === null) continue;
      for (const target of targets) again = (reach(target.pc, unwritten) && target.pc <= pc) || again;
      if (guard === TRUE) unwritten = null;
    }
  }
  return suspects;
}

function report(warp: Warp, lanes: number, name: string | undefined): void {
  warp.grid.reporter.departure("unwritten-register", "uninitialized", warp.instruction, () => ({
    message: `uninitialised read: ${warp.describe(firstLane(lanes))} reads register ${name}, which holds nothing that the thread has written`,
  }));
}

/** Returns how many masks a warp needs. */
export function watchUnwrittenRegisters(
  code: readonly Instruction[],
  uses: readonly OperandUse[],
  storage: Storage,
): number {
  const { slots, predicates, registerNames, predicateNames } = storage;
  const effects = code.map((instruction, pc) => effectOf(instruction, uses[pc], slots));
  const suspects = [...findSuspects(code, effects, slots + predicates)];
  const maskIndices = new Map(suspects.map((register, index) => [register, index]));
  const masksOf = (registers: readonly number[]): number[] =>
    registers.flatMap((register) => maskIndices.get(register) ?? []);
  const nameOf = (index: number): string | undefined =>
    suspects[index] < slots
      ? registerNames.get(suspects[index] * SLOT)
      : predicateNames.get(suspects[index] - slots);
  // An instruction whose guard fails is never run, so one with a suspect guard gets this instead, and tests its own.
  const alwaysHolds = 2 * storage.predicates++ + 1;

  for (const [pc, effect] of suspects.length > 0 ? effects.entries() : []) {
    const instruction = code[pc];
    const { run, guard, members } = instruction;
    const isCollective = members !== INDEPENDENT;
    const [reads, writes, copies] = [effect.reads, effect.writes, effect.copies].map(masksOf);
    const guards = masksOf(effect.guard === null || isCollective ? [] : [effect.guard]);
    if (reads.length + writes.length + guards.length === 0) continue;
    const passesOn = copies.length > 0 && copies.length === effect.copies.length;
    instruction.run = (warp, running) => {
      const { writtenLanes } = warp;
      const mask = guards.length > 0 ? running & warp.predicate(guard) : running;
      if (writtenLanes) {
        for (const index of guards)
          if (running & ~writtenLanes[index]) report(warp, running & ~writtenLanes[index], nameOf(index));
        for (const index of reads) {
          const unwritten = mask & ~writtenLanes[index];
          // A collective may take the operand from some lanes alone.
          if (unwritten !== 0 && (!isCollective || unwritten === mask))
            report(warp, unwritten, nameOf(index));
        }
        let written = passesOn ? 0 : ALL_LANES;
        for (const index of copies) written |= writtenLanes[index];
        for (const index of writes) writtenLanes[index] = (writtenLanes[index] & ~mask) | (written & mask);
      }
      if (mask !== 0) run(warp, mask);
    };
    if (guards.length > 0) instruction.guard = alwaysHolds;
  }
  return suspects.length;
}
