/** What the generic passes need to know about ops with regions, calls and branches. */

import { defineInterface } from "./interfaces.ts";
import type { Attribute } from "./interned.ts";
import type { Location } from "./location.ts";
import type { BlockLabel, Operation, Value } from "./operation.ts";
import type { ProducerLookup } from "./pattern.ts";
import { defineTrait } from "./traits.ts";

/**
 * Its regions run somewhere else than the op does: on a device, or on fewer threads. Nothing is hoisted
 * out of them, and no op inside is merged with one outside.
 */
export const ExecutionBorder = defineTrait({ name: "ExecutionBorder" });

/** Many threads run its body, statement by statement. They may take both arms of a branch, and then the first comes first. */
export const Lockstep = defineTrait({ name: "Lockstep" });

/** Its regions may run many times, so invariant ops are worth hoisting. */
export const LoopLike = defineTrait({ name: "LoopLike" });

/**
 * Lists that hand values on, position by position. Each number is where the list starts; it runs to the end.
 * For `scf.for`, `{ operands: 3, results: 0, arguments: [1], yields: [0] }`.
 */
export interface Flow {
  readonly operands?: number;
  readonly results?: number;
  /** For each region, in its entry block's arguments. */
  readonly arguments?: readonly (number | undefined)[];
  /** For each region, in its terminator's operands. */
  readonly yields?: readonly (number | undefined)[];
}

/** Lets passes drop or retype the values that an op with one-block regions only passes along. */
export const CarriesValues = defineInterface<readonly Flow[]>("CarriesValues");

/** For a terminator: the values that it passes to each of its successors. */
export const Branches = defineInterface<readonly (readonly Value[])[]>("Branches");

/** Whether the op may run its region, or jump to its successor, at `position`, given the values that are constant. */
export const ChoosesPath =
  defineInterface<(position: number, constant: (value: Value) => Attribute | undefined) => boolean>(
    "ChoosesPath",
  );

/** For a NoMemoryEffect op: whether these operands make it safe to run where it otherwise would not. */
export const Speculatable = defineInterface<(lookup: ProducerLookup) => boolean>("Speculatable");

/** A direct call of a symbol whose only region is its body. */
export const CallLike = defineInterface<{ readonly callee: string; readonly arguments: readonly Value[] }>(
  "CallLike",
);

/** For an op whose body may have many blocks: builds a jump, so that such a callee can be inlined into it. */
export const BuildsJumps =
  defineInterface<(target: BlockLabel, values: readonly Value[], location: Location) => Operation>(
    "BuildsJumps",
  );
