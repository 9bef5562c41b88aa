/** tile.gemm and the tensor core ops. */

import * as nvgpu from "../../dialects/nvgpu/index.ts";
import * as tcgen05 from "../../dialects/tcgen05/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import { bitWidth, f8E4M3FN, f32, type Type, type Value } from "../../ir/index.ts";
import { e8m0 } from "../../numerics/index.ts";
import { type Agent, defineRule } from "../agent.ts";
import {
  concatenated,
  decompressed,
  interleavedPosition,
  multiply,
  scaled,
  transposed,
  truncatedToTf32,
  unpackedFp4,
} from "../products.ts";
import { wholeWindow } from "../regions.ts";
import { type Elements, elementName, Tile } from "../values.ts";
import { pairRanks } from "./asynchronous.ts";

type Factors = Omit<tile.MmaOperands, "d">;

function elementsOf(
  agent: Agent,
  operand: tile.RegionOperand | Value,
  region?: tile.ResolvedRegion,
): Elements {
  const given = "buffer" in operand ? operand : tile.whole(operand);
  if (tile.isValueOperand(given)) return agent.tile(given.buffer).elements;
  return wholeWindow(agent, region ?? tile.resolved(tile.resolveRegion(given))).read();
}

/** A as MxK, and B as `columns` x K, from what is stored. */
function factorsOf(
  view: Factors,
  stored: readonly Elements[],
  { m, k }: tile.ResolvedProblem,
  columns: number,
  metadata?: Elements,
): Elements[] {
  const types = tile.factorTypes(view);
  const [a, b] = stored.map((elements, i) =>
    [types.a, types.b][i] === tile.elementOf([view.a, view.b][i]) ? elements : unpackedFp4(elements),
  );
  return [
    view.transposeA ? transposed(a, k, m) : metadata ? decompressed(a, metadata) : a,
    view.transposeB ? b : transposed(b, k, columns),
  ];
}

function asTensorCoresRead(view: Factors, factors: Elements[]): Elements[] {
  return tile.elementOf(view.a) === f32 ? factors.map(truncatedToTf32) : factors;
}

interface RegisterProduct extends Factors {
  readonly c: Value;
  readonly accumulate?: Value;
  readonly scaleA?: tile.RegionOperand | Value;
  readonly scaleB?: tile.RegionOperand | Value;
  readonly interleaved?: boolean;
  readonly result: Value<Type & { readonly shape: readonly number[]; readonly element: Type }>;
}

function withScales(
  agent: Agent,
  { interleaved = false }: RegisterProduct,
  factor: Elements,
  given: RegisterProduct["scaleA"],
  k: number,
): Elements {
  if (!given) return factor;
  const operand = "buffer" in given ? given : tile.whole(given);
  const [, columns] = tile.resolved(tile.scaleExtents(operand, factor.length / k, k, interleaved));
  const stored = elementsOf(agent, operand);
  const isUnsigned = tile.elementOf(operand) === f8E4M3FN;
  const scales = Array.from({ length: stored.length }, (_, i) =>
    Number(stored[interleaved ? interleavedPosition(Math.floor(i / columns), i % columns, columns) : i]),
  );
  return scaled(factor, k, isUnsigned ? scales.map(Math.abs) : scales, columns);
}

function inRegisters(view: RegisterProduct, agent: Agent, onTensorCores: boolean): [Tile] {
  const { shape, element } = view.result.type;
  const product = tile.resolved(tile.resolveBatchedProblem(view, shape));
  const stored = [elementsOf(agent, view.a, product.a), elementsOf(agent, view.b, product.b)];
  const words = view.metadata && elementsOf(agent, view.metadata);
  const metadata =
    words && !onTensorCores
      ? BigInt64Array.from(words, (word) => BigInt(word || tile.FIRST_POSITIONS))
      : words;
  const adds = !view.accumulate || agent.scalar(view.accumulate);
  const batch = shape.length === 3 ? shape[0] : 1;
  const sums = Array.from({ length: batch }, (_, i) => {
    const member = (all: Elements): Elements =>
      all.slice((i * all.length) / batch, ((i + 1) * all.length) / batch);
    const exact = factorsOf(view, stored.map(member), product, product.n, metadata);
    const [a, b] = (onTensorCores ? asTensorCoresRead(view, exact) : exact).map((factor, side) =>
      withScales(agent, view, factor, [view.scaleA, view.scaleB][side], product.k),
    );
    return multiply(
      a,
      b,
      adds ? member(agent.tile(view.c).elements) : undefined,
      product.k,
      elementName(element),
    );
  });
  return [new Tile(shape, concatenated(sums))];
}

// `precision` only permits a less exact result, so the reference ignores it.
defineRule(tile.GemmOp, (view, agent) => inRegisters(view, agent, false));
defineRule(nvgpu.WgmmaOp, (view, agent) => inRegisters(view, agent, true));
defineRule(nvgpu.MmaSyncOp, (view, agent) =>
  inRegisters({ ...view, a: tile.whole(view.a), b: tile.whole(view.b) }, agent, true),
);
defineRule(nvgpu.WgmmaBeginOp, ({ source }, agent) => [agent.tile(source)]);
defineRule(nvgpu.WgmmaWaitOp, ({ accumulators }, agent) =>
  accumulators.map((accumulator) => agent.tile(accumulator)),
);

function withTmemScales(
  agent: Agent,
  factor: Elements,
  operand: tile.RegionOperand | undefined,
  k: number,
  packed: boolean,
): Elements {
  if (!operand) return factor;
  const rows = factor.length / k;
  const region = tile.resolved(tcgen05.resolveScales(operand, rows, k, packed));
  const scales = Array.from(wholeWindow(agent, region).read(), (scale) =>
    typeof scale === "number" ? Math.abs(scale) : e8m0.decode(Number(scale) & 0xff),
  );
  return scaled(factor, k, scales, scales.length / rows);
}

/** The metadata of a `tcgen05.mma` in the order of `tile.gemm`. */
function tmemMetadata(agent: Agent, { a, metadata }: tcgen05.Tcgen05Mma, k: number): Elements | undefined {
  const cells = metadata && elementsOf(agent, metadata);
  if (!cells || bitWidth(tile.elementOf(a)) === 8) return cells;
  const columns = k / tile.METADATA_SPAN;
  return BigInt64Array.from(cells, (_, i) => {
    const [row, column] = [Math.floor(i / columns), i % columns];
    return BigInt(cells[((row & ~8) + 8 * (column & 1)) * columns + (column & ~1) + ((row >> 3) & 1)]);
  });
}

defineRule(tcgen05.Tcgen05MmaOp, function* (view, agent) {
  const product = tile.resolved(tile.resolveProblem(view));
  const { n, k, d = tile.resolved(tile.resolveRegion(view.d)) } = product;
  const buffers = [view.a, view.b, view.d, view.scaleA, view.scaleB, view.metadata].flatMap(
    (operand) => operand?.buffer ?? [],
  );
  const blocks: Agent[] = [];
  for (const rank of pairRanks(agent, view.pair)) blocks.push(yield* agent.inBlock(view.op, rank, buffers));
  const factors = blocks.map((block) => {
    const stored = [elementsOf(block, view.a, product.a), elementsOf(block, view.b, product.b)];
    return asTensorCoresRead(
      view,
      factorsOf(view, stored, product, n / blocks.length, tmemMetadata(block, view, k)),
    );
  });
  const columns = concatenated(factors.map(([, b]) => b));
  for (const [i, block] of blocks.entries()) {
    const sums = wholeWindow(block, d);
    const a = withTmemScales(block, factors[i][0], view.scaleA, k, view.packed);
    const b = withTmemScales(block, columns, view.scaleB, k, view.packed);
    sums.write(multiply(a, b, agent.scalar(view.accumulate) ? sums.read() : undefined, k, sums.memory.type));
  }
});
