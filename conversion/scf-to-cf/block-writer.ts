/**
 * Structured control flow to blocks. Regions keep their arguments and an op's results become those of
 * the block after it, so no use changes.
 *
 *   scf.for                              scf.while                      scf.if
 *     br head(lower, inits)                br before(inits)               cond_br c, then, else
 *   head(i, carried):                    before(carried): ...           then: ...  br end(yielded)
 *     cond_br i < upper,                   cond_br c,                   else: ...  br end(yielded)
 *       body, end(carried)                   after(args), end(args)     end(results):
 *   body: ...                            after(args): ...
 *     br head(i + step, yielded)           br before(yielded)
 *   end(results):                        end(results):
 */
import * as scf from "../../dialects/scf/index.ts";
import {
  Block,
  BlockLabel,
  Builder,
  bodyOf,
  type OpDefinition,
  type Operation,
  type OpView,
  Region,
  type Value,
} from "../../ir/index.ts";

export interface TwoWays {
  readonly condition: Value;
  readonly trueDest: BlockLabel;
  readonly trueDestOperands?: readonly Value[];
  readonly falseDest: BlockLabel;
  readonly falseDestOperands?: readonly Value[];
}

export type Lowering = (op: Operation, writer: BlockWriter) => void;

export function rule<V extends OpView, F extends object>(
  root: OpDefinition<V, F>,
  lower: (view: V, writer: BlockWriter) => void,
): [OpDefinition, Lowering] {
  return [root, (op, writer) => lower(root.view(op), writer)];
}

/** Fills one block at a time. A subclass says which dialect its branches and counters are in. */
export abstract class BlockWriter extends Builder {
  protected abstract readonly lowerings: ReadonlyMap<OpDefinition, Lowering>;
  readonly #blocks: Block[] = [];
  #open: { label: BlockLabel; args: readonly Value[] } | undefined;

  abstract jump(dest: BlockLabel, destOperands: readonly Value[]): void;
  abstract branch(ways: TwoWays): void;
  abstract compare(predicate: "slt" | "ult", lhs: Value, rhs: Value): Value;
  abstract add(lhs: Value, rhs: Value): Value;

  start(label: BlockLabel, args: readonly Value[] = []): void {
    this.#close();
    this.#open = { label, args };
  }

  #close(): void {
    if (this.#open) this.#blocks.push(new Block(this.#open.args, this.take(), this.#open.label));
  }

  flatten(operations: readonly Operation[]): void {
    for (const op of operations) {
      const lower = this.lowerings.get(op.definition);
      if (lower) this.at(op.location, () => lower(op, this));
      else this.insert(op);
    }
  }

  /** Runs an arm of a branch, and goes on to `end` with what it yields. */
  arm(label: BlockLabel, block: Block, end: BlockLabel): void {
    this.start(label);
    this.flatten(bodyOf(block));
    this.jump(end, scf.yieldedBy(block));
  }

  flattenRegion({ blocks }: Region): Region {
    for (const block of blocks) {
      this.start(block.label, block.arguments);
      this.flatten(block.operations);
    }
    this.#close();
    return new Region(this.#blocks);
  }
}

export const lowerFor = rule(scf.ForOp, (loop, writer) => {
  const { lowerBound, upperBound, step, unsignedCmp, inits, body, results } = loop;
  const [head, trueDest, end] = [new BlockLabel(), new BlockLabel(), new BlockLabel()];
  const [counter, ...carried] = body.arguments;
  writer.jump(head, [lowerBound, ...inits]);
  writer.start(head, body.arguments);
  const condition = writer.compare(unsignedCmp ? "ult" : "slt", counter, upperBound);
  writer.branch({ condition, trueDest, falseDest: end, falseDestOperands: carried });
  writer.start(trueDest);
  writer.flatten(bodyOf(body));
  writer.jump(head, [writer.add(counter, step), ...scf.yieldedBy(body)]);
  writer.start(end, results);
});

export const lowerWhile = rule(scf.WhileOp, ({ inits, before, after, results }, writer) => {
  const [head, trueDest, falseDest] = [new BlockLabel(), new BlockLabel(), new BlockLabel()];
  const [condition, ...args] = scf.yieldedBy(before);
  writer.jump(head, inits);
  writer.start(head, before.arguments);
  writer.flatten(bodyOf(before));
  writer.branch({ condition, trueDest, trueDestOperands: args, falseDest, falseDestOperands: args });
  writer.start(trueDest, after.arguments);
  writer.flatten(bodyOf(after));
  writer.jump(head, scf.yieldedBy(after));
  writer.start(falseDest, results);
});

export const lowerIf = rule(scf.IfOp, ({ condition, thenBlock, elseBlock, results }, writer) => {
  const [trueDest, end] = [new BlockLabel(), new BlockLabel()];
  const falseDest = elseBlock ? new BlockLabel() : end;
  writer.branch({ condition, trueDest, falseDest });
  writer.arm(trueDest, thenBlock, end);
  if (elseBlock) writer.arm(falseDest, elseBlock, end);
  writer.start(end, results);
});
