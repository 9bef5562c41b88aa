/**
 * TileLang allocates a kernel's shared buffers once, and its users reuse them. Here each stretch between a write
 * that fills a buffer and the last read of that content gets a buffer of its own, in the innermost block that holds
 * it. So a buffer that a loop streams through can also stage the result, and short-lived ones share their memory.
 */
import {
  type Block,
  blocksOf,
  definePass,
  findOp,
  mapOps,
  type Operation,
  Region,
  substitute,
  Value,
} from "tile-opt";
import { func, tile } from "tile-opt/dialects";
import type { RegionOperand } from "tile-opt/memory";
import { isExplicit } from "./occupancy.ts";

/** What some ops do first with the content that a buffer has before them. */
type Fate = "read" | "overwritten" | "kept";

const uses = (op: Operation, buffer: Value): boolean =>
  findOp(op, ({ operands }) => operands.includes(buffer)) !== undefined;

function writtenBy(op: Operation): RegionOperand | undefined {
  return (
    tile.CopyOp.match(op) ??
    tile.StoreOp.match(op) ??
    tile.FillOp.match(op) ??
    tile.CopyRowsOp.match(op)
  )?.destination;
}

const isAll = (region: RegionOperand | undefined, buffer: Value): boolean =>
  region?.buffer === buffer && region.offsets.length === 0;

function fateIn(op: Operation, buffer: Value): Fate {
  if (op.regions.length > 0)
    return blocksOf(op).some(({ operations }) => fateOf(operations, buffer) === "read") ? "read" : "kept";
  const count = op.operands.filter((operand) => operand === buffer).length;
  if (count > (writtenBy(op)?.buffer === buffer ? 1 : 0)) return "read";
  const mayStopShort = tile.CopyOp.match(op)?.source.sizes?.some((size) => typeof size !== "number");
  return isAll(writtenBy(op), buffer) && !mayStopShort ? "overwritten" : "kept";
}

function fateOf(operations: readonly Operation[], buffer: Value): Fate {
  for (const op of operations) {
    const fate = fateIn(op, buffer);
    if (fate !== "kept") return fate;
  }
  return "kept";
}

function withBlocks(op: Operation, change: (block: Block) => Block): Operation {
  return op.with({ regions: op.regions.map(({ blocks }) => new Region(blocks.map(change))) });
}

/** Nothing after these ops reads what they leave in the buffer. */
function narrow(operations: readonly Operation[], alloc: Operation): Operation[] {
  const [buffer] = alloc.results;
  const users = operations.filter((op) => uses(op, buffer));
  const startsAnew = users.map((_, at) => fateOf(users.slice(at), buffer) !== "read");
  let fresh = buffer;
  return operations.flatMap((op) => {
    const at = users.indexOf(op);
    if (at < 0) return [op];
    if (op.regions.length > 0 && startsAnew[at] && startsAnew[at + 1] !== false)
      return [withBlocks(op, (block) => block.withOperations(narrow(block.operations, alloc)))];
    const opens = at === 0 || startsAnew[at];
    if (opens) fresh = new Value(buffer.type, buffer.name);
    return [...(opens ? [alloc.with({ results: [fresh] })] : []), substitute(op, new Map([[buffer, fresh]]))];
  });
}

function narrowGrid(grid: Operation): Operation {
  // Asynchronous ops and other roles use a buffer at times that program order does not tell.
  if (findOp(grid, isExplicit)) return grid;
  return withBlocks(grid, (body) => {
    const allocs = body.operations.filter((op) => tile.AllocOp.is(op));
    return body.withOperations(
      allocs.reduce(
        narrow,
        body.operations.filter((op) => !allocs.includes(op)),
      ),
    );
  });
}

export const narrowBuffersPass = definePass({
  name: "tilelang-narrow-buffers",
  summary:
    "Gives each live range of a shared buffer an allocation of its own, in the innermost block that holds it.",
  anchor: func.FuncOp,
  run: (root) => mapOps(root, (op) => (tile.GridOp.is(op) ? narrowGrid(op) : undefined)),
});
