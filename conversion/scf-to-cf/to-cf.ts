import * as arith from "../../dialects/arith/index.ts";
import * as cf from "../../dialects/cf/index.ts";
import * as scf from "../../dialects/scf/index.ts";
import {
  BlockLabel,
  blocksOf,
  bodyOf,
  i64,
  mapOps,
  type OpDefinition,
  type Operation,
  opError,
  type Value,
} from "../../ir/index.ts";
import { definePass } from "../../pass-manager/index.ts";
import {
  BlockWriter,
  type Lowering,
  lowerFor,
  lowerIf,
  lowerWhile,
  rule,
  type TwoWays,
} from "./block-writer.ts";
import { serializeLoops } from "./serialize.ts";

const lowerings: ReadonlyMap<OpDefinition, Lowering> = new Map([
  lowerFor,
  lowerWhile,
  lowerIf,
  rule(scf.IndexSwitchOp, ({ arg, cases, caseBlocks, defaultBlock, results }, writer) => {
    const [defaultDest, end] = [new BlockLabel(), new BlockLabel()];
    const caseDests = cases.map(() => new BlockLabel());
    const flag = writer.create(arith.IndexCastOp, { source: arg, result: i64 }).result;
    const table = cases.map((value, i) => ({ value: BigInt(value), dest: caseDests[i], operands: [] }));
    writer.create(cf.SwitchOp, { flag, defaultDest, ...cf.storedCases(table, i64) });
    for (const [i, block] of caseBlocks.entries()) writer.arm(caseDests[i], block, end);
    writer.arm(defaultDest, defaultBlock, end);
    writer.start(end, results);
  }),
  rule(scf.ExecuteRegionOp, ({ body: { blocks }, results }, writer) => {
    const end = new BlockLabel();
    writer.jump(blocks[0].label, []);
    for (const block of blocks) {
      const yields = scf.YieldOp.is(block.operations.at(-1));
      writer.start(block.label, block.arguments);
      writer.flatten(yields ? bodyOf(block) : block.operations);
      if (yields) writer.jump(end, scf.yieldedBy(block));
    }
    writer.start(end, results);
  }),
]);

class CfWriter extends BlockWriter {
  protected readonly lowerings = lowerings;

  jump(dest: BlockLabel, destOperands: readonly Value[]): void {
    this.create(cf.BranchOp, { dest, destOperands });
  }

  branch(ways: TwoWays): void {
    this.create(cf.CondBranchOp, ways);
  }

  compare(predicate: "slt" | "ult", lhs: Value, rhs: Value): Value {
    return this.create(arith.CmpIOp, { predicate, lhs, rhs }).result;
  }

  add(lhs: Value, rhs: Value): Value {
    return this.create(arith.AddIOp, { lhs, rhs }).result;
  }
}

function structuredOpIn(parent: Operation): Operation | undefined {
  return blocksOf(parent)
    .flatMap((block) => block.operations)
    .find((op) => lowerings.has(op.definition));
}

/** The regions of an op that is lowered itself are flattened with the region around it. */
function flattenRegionsOf(op: Operation): Operation {
  const nested = lowerings.has(op.definition) ? undefined : structuredOpIn(op);
  if (!nested) return op;
  if (op.definition.registered && !op.definition.layout.regions.every(({ spec }) => spec === "region")) {
    throw opError(nested, `cannot become blocks inside '${op.name}', whose regions have one block`, [
      { location: op.location, message: "opened here" },
    ]);
  }
  return op.with({ regions: op.regions.map((region) => new CfWriter(op.location).flattenRegion(region)) });
}

export const scfToCfPass = definePass({
  name: "convert-scf-to-cf",
  summary: "Turns structured control flow into blocks and branches.",
  description:
    "Parallel loops run in order. The body of a `tile.grid` has one block, so loops in it are refused.",
  run: (root) => flattenRegionsOf(mapOps(serializeLoops(root), flattenRegionsOf)),
});
