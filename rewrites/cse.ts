import {
  type Block,
  ExecutionBorder,
  effectsOf,
  IsolatedFromAbove,
  mapOperands,
  mapShared,
  NoMemoryEffect,
  type Operation,
  Region,
  Terminator,
  type Value,
} from "../ir/index.ts";
import { mapOps } from "../ir/transform.ts";
import { ValueTable } from "../ir/value-table.ts";
import { isUnordered, mapBlocksInDominanceOrder } from "./block-order.ts";
import { eliminateDeadCode, withoutDeadCode } from "./dce.ts";
import { areEquivalent, hashOp } from "./equivalence.ts";
import { countStatistic } from "./statistics.ts";

interface Available {
  readonly op: Operation;
  readonly hash: number;
  /** For a read: the state of memory that it saw. */
  readonly epoch: number | undefined;
  readonly sameHash: Available | undefined;
}

class Eliminator {
  readonly #replacements = new ValueTable<Value>();
  /** Some use may have been passed before its value was replaced. */
  sawUnorderedRegion = false;
  #available = new Map<number, Available | undefined>();
  /** What the open blocks made available, in order. */
  readonly #added: Available[] = [];
  /** Advances wherever memory may change: at block boundaries, and at all ops but pure ones and plain reads. */
  #epoch = 0;

  /** Bound, for the reason that `WorkingCopy` gives. */
  readonly current = this.#current.bind(this);

  #current(value: Value): Value {
    return this.#replacements.get(value) ?? value;
  }

  visitRegions(op: Operation): Operation {
    const outer = this.#available;
    const startsAfresh =
      !op.definition.registered || op.hasTrait(IsolatedFromAbove) || op.hasTrait(ExecutionBorder);
    if (startsAfresh) this.#available = new Map();
    const regions = mapShared(op.regions, (region) => {
      this.sawUnorderedRegion ||= isUnordered(op, region);
      const marks: number[] = [];
      const enter = (block: Block): Block => {
        marks.push(this.#added.length);
        return this.#visitBlock(block);
      };
      const leave = (): void => {
        const added = this.#added.splice(marks.pop() ?? 0);
        // A table that began with this op's only block ends with it.
        if (startsAfresh && op.regions.length === 1 && region.blocks.length === 1) return;
        for (const { hash, sameHash } of added.reverse()) this.#available.set(hash, sameHash);
      };
      const blocks = mapBlocksInDominanceOrder(region, enter, leave);
      return blocks === region.blocks ? region : new Region(blocks);
    });
    this.#available = outer;
    this.#epoch++;
    return regions === op.regions ? op : op.with({ regions });
  }

  #visitBlock(block: Block): Block {
    const operations: Operation[] = [];
    let changed = false;
    this.#epoch++;
    for (const original of block.operations) {
      let op = mapOperands(original, this.current);
      if (op.regions.length > 0) op = this.visitRegions(op);
      const redundant = op.regions.length === 0 && this.#merge(op);
      if (!redundant) operations.push(op);
      changed ||= redundant || op !== original;
    }
    return changed ? block.withOperations(operations) : block;
  }

  /** Replaces the op's results if an equivalent op is available, and makes it available otherwise. */
  #merge(op: Operation): boolean {
    let epoch: number | undefined;
    if (!op.hasTrait(NoMemoryEffect)) {
      const effects = effectsOf(op);
      if (!effects || !hasResults(op) || effects.some(({ kind, async }) => kind !== "read" || async)) {
        this.#epoch++;
        return false;
      }
      if (effects.length > 0) epoch = this.#epoch;
    }
    if (!hasResults(op) || op.hasTrait(Terminator)) return false;
    const hash = hashOp(op);
    const sameHash = this.#available.get(hash);
    for (let other = sameHash; other; other = other.sameHash) {
      if (!areEquivalent(other.op, op)) continue;
      if (other.epoch !== epoch) break;
      for (let i = 0; i < op.results.length; i++) this.#replacements.set(op.results[i], other.op.results[i]);
      countStatistic("merged ops");
      return true;
    }
    const entry = { op, hash, epoch, sameHash };
    this.#available.set(hash, entry);
    this.#added.push(entry);
    return false;
  }
}

function hasResults(op: Operation): boolean {
  return op.results.length > 0;
}

/** Merges each op into an equivalent one that dominates it, then removes dead code. */
export function eliminateCommonSubexpressions(root: Operation): Operation {
  const eliminator = new Eliminator();
  const merged = eliminator.visitRegions(root);
  const result = eliminator.sawUnorderedRegion
    ? mapOps(merged, (op) => mapOperands(op, eliminator.current))
    : merged;
  // A merged op's operands are still used by its twin, so merging makes nothing dead.
  return withoutDeadCode.has(root) ? result : eliminateDeadCode(result);
}
