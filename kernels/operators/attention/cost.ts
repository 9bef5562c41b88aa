import { ceilDiv, type Formula, max, product, quotient, sum } from "../../cost/formula.ts";
import { type Chip, constant, type Mma } from "../../cost/model.ts";
import { elementTypes } from "../../definition.ts";
import { type TiledAttention, tileWidths } from "./problem.ts";

/** A grid that holds tiles of one side, and loops over the other. */
export function attentionTime(
  p: TiledAttention,
  chip: Chip,
  held: "queries" | "keys",
  mmas: readonly Omit<Mma, "bytes">[],
): Formula {
  const bytes = elementTypes[p.type].width / 8;
  const [keyWidth, valueWidth] = tileWidths(p);
  const rowBytes = (keyWidth + valueWidth) * bytes;
  const [other, heldRows, step] =
    held === "queries" ? ["keys", p.tileM, p.tileN] : ["queries", p.tileN, p.tileM];
  // Packed sequences count as equally long.
  const sequences = p.packed ? max(sum("offsets", -1), 1) : "batch";
  const length = (side: string): Formula => (p.packed ? ceilDiv(side, sequences) : side);
  const seen = p.causal ? quotient(sum(length(other), heldRows), 2) : length(other);
  const exponentials = (p.tileM * p.tileN) / chip.rates.sfuLanes;
  const iteration = chip.iterationCycles(
    mmas.map((mma) => ({ ...mma, bytes })),
    step * rowBytes,
    exponentials,
  );
  // The more warpgroups there are, the less often none has an MMA to run under another's softmax.
  const cycles = sum(iteration, exponentials / (p.warps / 4) ** 2);
  return chip.time({
    ctas: product(sequences, "heads", ceilDiv(length(held), heldRows)),
    cycles: sum(
      product(sum(ceilDiv(seen, step), 1), cycles),
      product(heldRows * valueWidth, constant("epilogue")),
    ),
    dramBytes: product(
      p.packed ? 1 : "batch",
      sum(product("heads", "queries"), product("keyHeads", "keys")),
      rowBytes,
    ),
  });
}
