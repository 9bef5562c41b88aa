/** tile.gemm and the tensor core ops. */
import * as nvgpu from "../../dialects/nvgpu/index.ts";
import * as tcgen05 from "../../dialects/tcgen05/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import { f32, type Type, type Value } from "../../ir/index.ts";
import { e8m0 } from "../../numerics/index.ts";
import { type Agent, defineRule } from "../agent.ts";
import { multiply, operandRows, truncatedToTf32 } from "../products.ts";
import { wholeWindow } from "../regions.ts";
import { type Elements, elementName, Tile, zeros } from "../values.ts";
import { pairRanks } from "./asynchronous.ts";

interface Factors {
  readonly a: tile.RegionOperand;
  readonly b: tile.RegionOperand;
  readonly transposeA: boolean;
  readonly transposeB: boolean;
}

/** A as MxK, and B as `columns` x K. */
function readFactors(
  agent: Agent,
  view: Factors,
  product: tile.ResolvedProblem,
  columns: number,
  onTensorCores: boolean,
): Elements[] {
  const { m, k } = product;
  const factors = [
    operandRows(agent, view.a, product.a, { rows: m, k, storedByRow: !view.transposeA }),
    operandRows(agent, view.b, product.b, { rows: columns, k, storedByRow: view.transposeB }),
  ];
  return onTensorCores && tile.elementOf(view.a) === f32 ? factors.map(truncatedToTf32) : factors;
}

interface RegisterProduct extends Factors {
  readonly c: Value;
  readonly accumulate?: Value;
  readonly result: Value<Type & { readonly shape: readonly number[]; readonly element: Type }>;
}

function inRegisters(view: RegisterProduct, agent: Agent, onTensorCores: boolean): [Tile] {
  const { shape, element } = view.result.type;
  const product = tile.resolved(tile.resolveProblem({ ...view, d: shape }));
  const [a, b] = readFactors(agent, view, product, product.n, onTensorCores);
  const adds = !view.accumulate || agent.scalar(view.accumulate);
  return [
    new Tile(
      shape,
      multiply(a, b, adds ? agent.tile(view.c).elements : undefined, product.k, elementName(element)),
    ),
  ];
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

function scaled(
  agent: Agent,
  factor: Elements,
  operand: tile.RegionOperand | undefined,
  k: number,
): Elements {
  if (!operand) return factor;
  const region = tile.resolved(tcgen05.resolveScales(operand, factor.length / k, k));
  const scales = Array.from(wholeWindow(agent, region).read(), (scale) =>
    typeof scale === "number" ? scale : e8m0.decode(Number(scale) & 0xff),
  );
  const perRow = Math.ceil(k / tcgen05.SCALE_SPAN);
  const scaleAt = (i: number): number =>
    scales[Math.floor(i / k) * perRow + Math.floor((i % k) / tcgen05.SCALE_SPAN)];
  return Float64Array.from(factor, (value, i) => Number(value) * scaleAt(i));
}

function concatenated(parts: readonly Elements[]): Elements {
  const { length } = parts[0];
  const all = zeros(typeof parts[0][0] === "bigint", parts.length * length);
  for (let i = 0; i < all.length; i++) all[i] = parts[Math.floor(i / length)][i % length];
  return all;
}

defineRule(tcgen05.Tcgen05MmaOp, function* (view, agent) {
  const product = tile.resolved(tile.resolveProblem(view));
  const { n, k, d = tile.resolved(tile.resolveRegion(view.d)) } = product;
  const buffers = [view.a, view.b, view.d, view.scaleA, view.scaleB].flatMap(
    (operand) => operand?.buffer ?? [],
  );
  const blocks: Agent[] = [];
  for (const rank of pairRanks(agent, view.pair)) blocks.push(yield* agent.inBlock(view.op, rank, buffers));
  const factors = blocks.map((block) => readFactors(block, view, product, n / blocks.length, true));
  const columns = concatenated(factors.map(([, b]) => b));
  for (const [i, block] of blocks.entries()) {
    const sums = wholeWindow(block, d);
    const [a, b] = [scaled(block, factors[i][0], view.scaleA, k), scaled(block, columns, view.scaleB, k)];
    sums.write(multiply(a, b, agent.scalar(view.accumulate) ? sums.read() : undefined, k, sums.memory.type));
  }
});
