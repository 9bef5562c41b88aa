/**
 * Reports uses of registers that nothing has written. Compilers compute with such values in lanes whose results they
 * drop, so arithmetic only passes the state on, and a report comes where it reaches memory, an address or a guard.
 * A dataflow analysis finds the few registers that can be affected, and only their instructions track it.
 */

import { ALL_LANES, firstLane } from "../lanes.ts";
import type { Warp } from "../machine/warp.ts";
import { locate } from "../ptx/source.ts";
import type { Instruction, OperandUse, PredicateRef } from "./program.ts";
import { INDEPENDENT, SLOT, TRUE } from "./program.ts";
import type { Storage } from "./storage.ts";

/** Registers by their numbers: those of slots, and then those of predicates. */
interface Effect {
  /** Each of these must hold a value. */
  readonly needs: readonly number[];
  /** The results lack a value where one of these does, */
  readonly inputs: readonly number[];
  /** or where all of these do: the sources of a `mov` or a `selp`, if all are registers. */
  readonly choices: readonly number[];
  readonly writes: readonly number[];
  readonly guard: number | null;
}

const USES_MEMORY = /^(ldu?|atom|mbarrier|barrier|alloca|vprintf)\b/;
const NONE: readonly number[] = [];

function effectOf({ opcode, guard, members }: Instruction, use: OperandUse, firstPredicate: number): Effect {
  const ofPredicate = (ref: PredicateRef): number => firstPredicate + (ref >> 1);
  const ofSlot = (slot: number): number => slot / SLOT;
  const values = use.reads.map(ofSlot);
  const tests = use.predicateReads.map(ofPredicate);
  const reads = values.concat(tests);
  const writes = use.writes.map(ofSlot).concat(use.predicateWrites.map(ofPredicate));
  const effect = (
    needs: readonly number[],
    inputs: readonly number[],
    choices: readonly number[],
  ): Effect => ({
    needs,
    inputs,
    choices,
    writes,
    guard: guard === TRUE ? null : ofPredicate(guard),
  });
  if (opcode.startsWith("mov.")) return effect(NONE, NONE, reads);
  if (opcode.startsWith("selp.")) return effect(NONE, tests, values.length === 2 ? values : NONE);
  const isLanewise = writes.length > 0 && members === INDEPENDENT && !USES_MEMORY.test(opcode);
  const isArithmetic = isLanewise || opcode.startsWith("shfl.");
  return isArithmetic ? effect(NONE, reads, NONE) : effect(reads, NONE, NONE);
}

class RegisterSet {
  constructor(readonly words: Int32Array) {}

  has(register: number): boolean {
    return ((this.words[register >> 5] >> register) & 1) === 1;
  }

  /** Runs an instruction on the set of registers that may be unwritten. */
  step({ inputs, choices, writes, guard }: Effect): void {
    const has = (register: number): boolean => this.has(register);
    const mayBeUnwritten = inputs.some(has) || (choices.length > 0 && choices.every(has));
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
      for (const reads of [effect.needs, effect.inputs, effect.choices])
        for (const register of reads) if (unwritten.has(register)) suspects.add(register);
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

/** What one warp knows of the suspect registers, by their indices. */
export class RegisterStates {
  /** The lanes in which each holds a value. */
  readonly written: Int32Array;
  /** For one that lacks a value because another did: the first read of that one. */
  readonly origins: ({ readonly name: string; readonly instruction: Instruction } | undefined)[] = [];

  constructor(suspects: number) {
    this.written = new Int32Array(suspects);
  }
}

interface Suspect {
  readonly index: number;
  readonly name: string;
}

function report(warp: Warp, states: RegisterStates, lanes: number, { index, name }: Suspect): void {
  const origin = states.origins[index];
  warp.grid.reporter.departure("unwritten-register", "uninitialized", warp.instruction, () => ({
    message: `uninitialised read: ${warp.describe(firstLane(lanes))} reads register ${name}, which ${origin ? `comes from ${origin.name}, which ` : ""}the thread has not written`,
    notes: origin ? [{ message: `${origin.name} is read here`, location: locate(origin.instruction) }] : [],
  }));
}

/** Returns how many registers are suspects. */
export function watchUnwrittenRegisters(
  code: readonly Instruction[],
  uses: readonly OperandUse[],
  storage: Storage,
): number {
  const { slots, predicates, registerNames, predicateNames } = storage;
  const effects = code.map((instruction, pc) => effectOf(instruction, uses[pc], slots));
  const suspects = new Map<number, Suspect>();
  for (const register of findSuspects(code, effects, slots + predicates)) {
    const name = register < slots ? registerNames.get(register * SLOT) : predicateNames.get(register - slots);
    if (name) suspects.set(register, { index: suspects.size, name });
  }
  if (suspects.size === 0) return 0;
  const among = (registers: readonly number[]): Suspect[] =>
    registers.flatMap((register) => suspects.get(register) ?? []);
  const everWritten = new Set(effects.flatMap(({ writes }) => among(writes)));
  // An instruction whose guard fails is never run, so one with a suspect guard gets this instead, and tests its own.
  const alwaysHolds = 2 * storage.predicates++ + 1;

  for (const [pc, effect] of effects.entries()) {
    const instruction = code[pc];
    const { run, guard, members } = instruction;
    const isCollective = members !== INDEPENDENT;
    const [inputs, writes] = [effect.inputs, effect.writes].map(among);
    // To compute with a register that no instruction writes is a mistake, wherever the result goes.
    const needs = [...among(effect.needs), ...inputs.filter((input) => !everWritten.has(input))];
    const choices = effect.choices.every((register) => suspects.has(register)) ? among(effect.choices) : [];
    const guards = among(effect.guard === null || isCollective ? [] : [effect.guard]);
    if (needs.length + writes.length + guards.length === 0) continue;

    const track = (warp: Warp, states: RegisterStates, running: number, mask: number): void => {
      const { written, origins } = states;
      for (const each of guards)
        if (running & ~written[each.index]) report(warp, states, running & ~written[each.index], each);
      // A collective may take an operand from some lanes alone.
      const holding = ({ index }: Suspect): number =>
        isCollective && written[index] & mask ? ALL_LANES : written[index];
      for (const each of needs) if (mask & ~holding(each)) report(warp, states, mask & ~holding(each), each);
      let defined = choices.length > 0 ? 0 : ALL_LANES;
      for (const { index } of choices) defined |= written[index];
      for (const each of inputs) defined &= holding(each);
      const cause =
        mask & ~defined
          ? [...inputs, ...choices].find(({ index }) => mask & ~defined & ~written[index])
          : undefined;
      const origin = cause && (origins[cause.index] ?? { name: cause.name, instruction });
      for (const { index } of writes) {
        written[index] = (written[index] & ~mask) | (defined & mask);
        if (origin) origins[index] = origin;
      }
    };
    instruction.run = (warp, running) => {
      const mask = guards.length > 0 ? running & warp.predicate(guard) : running;
      if (warp.registerStates) track(warp, warp.registerStates, running, mask);
      if (mask !== 0) run(warp, mask);
    };
    if (guards.length > 0) instruction.guard = alwaysHolds;
  }
  return suspects.size;
}
