/**
 * A kernel ready to run.
 *
 * Every operand is a slot of the warp's register file: 32 consecutive words, one per lane, named by the index
 * of the first. A wider value takes consecutive slots, low word first. Constants and special registers get slots
 * too, so no instruction asks what kind of operand it has. A predicate is one word, with a bit per lane.
 */
import type { Warp } from "../machine/warp.ts";
import type { Site } from "../ptx/source.ts";
import type { Declaration, FunctionSyntax } from "../ptx/syntax.ts";

/** The distance from a slot to the next one. */
export const SLOT = 32;

/** Twice a predicate's index, plus one if it is negated. Predicate 0 is always false. */
export type PredicateRef = number;
export const FALSE: PredicateRef = 0;
export const TRUE: PredicateRef = 1;

/** Runs an instruction on the lanes in `mask`, of which there is at least one. */
export type Run = (warp: Warp, mask: number) => void;

export interface Label {
  pc: number;
}

/** Values of `Instruction.members` besides the slot of a member mask. */
export const INDEPENDENT = -1;
export const ALIGNED = -2;

/** The registers that an instruction names, by slot. */
export interface RegisterUse {
  readonly reads: readonly number[];
  readonly writes: readonly number[];
  /** The instruction is a `mov` of one whole register. */
  readonly isCopy: boolean;
}

export interface OperandUse extends RegisterUse {
  /** Its guard is not among these. */
  readonly predicateReads: readonly PredicateRef[];
  readonly predicateWrites: readonly PredicateRef[];
}

export interface Instruction extends Site {
  readonly opcode: string;
  run: Run;
  guard: PredicateRef;
  /** Which lanes must arrive before it runs. */
  readonly members: number;
  /** Where it may go, besides the next instruction. Null if it is no branch; empty for an exit. */
  readonly targets: readonly Label[] | null;
  /** Its use of registers that some wgmma also uses. */
  watched: RegisterUse | null;
}

export interface Parameter {
  readonly declaration: Declaration;
  readonly offset: number;
}

export interface Program {
  readonly syntax: FunctionSyntax;
  readonly code: readonly Instruction[];
  readonly parameters: readonly Parameter[];
  readonly parameterBytes: number;
  readonly slots: number;
  readonly predicates: number;
  /** How many registers may be read before they are written. */
  readonly suspectRegisters: number;
  readonly registerNames: ReadonlyMap<number, string>;
  /** The word that each constant slot holds. */
  readonly constants: ReadonlyMap<number, number>;
  /** The special register that each of these slots holds. */
  readonly specials: ReadonlyMap<number, string>;
  /** 64-bit slots that hold a variable's address plus an offset. */
  readonly addresses: readonly {
    readonly slot: number;
    readonly variable: Declaration;
    readonly offset: number;
  }[];
  /** The place of each shared variable. */
  readonly sharedOffsets: ReadonlyMap<Declaration, number>;
  /** Where dynamic shared memory starts. */
  readonly dynamicSharedOffset: number;
  readonly localBytes: number;
  /** Where the local variables end. The stack grows down to here from `localBytes`. */
  readonly stackLimit: number;
}
