import { ceilDiv, type Formula, max, product, quotient, sum } from "../../cost/formula.ts";
import { type Chip, constant, type GridWork, type Mma, overlapped, SMS } from "../../cost/model.ts";
import { elementTypes } from "../../definition.ts";
import { type TiledAttention, tileWidths } from "./problem.ts";

/** A grid that holds tiles of one side for each of `heads`, and loops over the other side. */
export function attentionWork(
  p: TiledAttention,
  chip: Chip,
  held: "queries" | "keys",
  heads: "heads" | "keyHeads",
  mmas: readonly Omit<Mma, "bytes">[],
): GridWork {
  const bytes = elementTypes[p.type].width / 8;
  const [keyWidth, valueWidth] = tileWidths(p);
  const rowBytes = (keyWidth + valueWidth) * bytes;
  const [other, heldRows, step] =
    held === "queries" ? ["keys", p.tileM, p.tileN] : ["queries", p.tileN, p.tileM];
  const exponentials = (p.tileM * p.tileN) / chip.rates.sfuLanes;
  const busy = overlapped(chip.mmaCycles(mmas.map((mma) => ({ ...mma, bytes }))), exponentials);
  // The more warpgroups there are, the less often none has an MMA to run under another's softmax.
  // A backward pass has several times the arithmetic for each exponential.
  const iteration = sum(busy, ((held === "keys" ? 4 : 1) * exponentials) / (p.warps / 4) ** 2);
  const group = quotient("heads", max(heads, 1));
  const tile = (seen: Formula): Formula =>
    sum(
      product(sum(product(group, ceilDiv(seen, step)), 1), iteration),
      product(heldRows * valueWidth, constant("epilogue")),
    );

  // Packed sequences count as equally long.
  const sequences = p.packed ? max(sum("offsets", -1), 1) : "batch";
  const length = (side: string): Formula => (p.packed ? ceilDiv(side, sequences) : side);
  const tiles = product(sequences, heads, ceilDiv(length(held), heldRows));
  const longest = tile(length(other));
  const dramBytes = product(
    p.packed ? 1 : "batch",
    sum(product("heads", "queries"), product("keyHeads", "keys")),
    rowBytes,
  );
  if (!p.causal) return { ctas: tiles, cycles: longest, dramBytes };
  // Long and short tiles even each other out, so there are no whole waves.
  const typical = tile(quotient(sum(length(other), heldRows), 2));
  return { ctas: 1, cycles: max(longest, product(sum(quotient(tiles, SMS), 0.25), typical)), dramBytes };
}
