import * as t from "../../frontend/index.ts";
import {
  atMost,
  ceilDiv,
  type Formula,
  floorDiv,
  max,
  NEVER,
  product,
  quotient,
  sum,
} from "../cost/formula.ts";
import { type Chip, SMS } from "../cost/model.ts";
import { align, elementTypes, flag, floatType, oneOf } from "../definition.ts";
import { stepAlongK } from "../product.ts";
import { matrixTime, plainMatrixTime } from "./matrix-cost.ts";
import {
  addBias,
  factor,
  inOneRow,
  type MatrixVariant,
  matrixSettings,
  multiply,
  STREAMING_PERSISTENTLY,
  streamingWeights,
  upright,
} from "./matrix-tiles.ts";
import { defineOperator, RESERVE } from "./operator.ts";
import { dense, strided } from "./signature.ts";

/** The share of the SMs that whole rows of tiles this wide keep busy in a wave. */
function waveFill(tileN: number): Formula {
  return quotient(product("N", floorDiv(SMS, max(1, ceilDiv("N", tileN)))), product(SMS, tileN));
}

/** From this width on, a wave holds so few rows of tiles that a last one which does not fit is a real loss. */
const WIDE_LAYER = 4096;

/**
 * wgmma takes any multiple of 8 columns, so swapped tiles can fit the rows closely, and fill the last wave. A layer keeps
 * to those of one width, so that it meets fewer. None shares loads in a cluster, which here only couples the CTAs.
 */
function hopperVariants(chip: Chip, hasAnyHeight: boolean): MatrixVariant[] {
  const [streaming, alone] = [streamingWeights(chip), { multicast: 1 }];
  const split = { ...streaming, "split-k": 0 };
  const swapped = (tileM: number, tileN = 128): MatrixVariant => {
    return { tileM, tileN, warps: tileN / 16, swap: true, pins: STREAMING_PERSISTENTLY };
  };
  const skinny = { tileM: 16, tileN: 64, tileK: 128, warps: 4, swap: true, pins: streaming };
  const short = { tileM: 64, tileN: 128, warps: 4, pins: streaming };
  const forAll = [
    { pins: alone },
    { tileN: 128, pins: STREAMING_PERSISTENTLY },
    ...[48, 80, 144].map((tileM) => swapped(tileM)),
    { ...skinny, pins: inOneRow(streaming) },
  ];
  const by192 = [
    ...[96, 112, 144].map((tileM) => swapped(tileM, 192)),
    { tileN: 160, pins: STREAMING_PERSISTENTLY },
  ];
  const by128 = [
    ...[96, 112, 160, 176, 208].map((tileM) => swapped(tileM)),
    { ...skinny, tileM: 48 },
    short,
    { ...skinny, tileK: 64, stages: 8, pins: split },
    { pins: split },
    { tileN: 192, pins: split },
  ];
  const reserves = [
    { ...short, tileN: 64, tileK: 128 },
    { ...short, pins: split },
    { ...swapped(144, 192), pins: split },
  ];
  if (!hasAnyHeight)
    return [
      ...forAll,
      ...by128,
      ...reserves,
      { tileN: 192, pins: alone },
      { tileN: 128, warps: 4, pins: alone },
    ];
  const byWidth = (if128: Formula, if192: Formula): Formula =>
    atMost("N", WIDE_LAYER, if128, atMost(waveFill(192), sum(waveFill(128), 0.1), if128, if192));
  const handicapped = (variants: MatrixVariant[], handicap: Formula): MatrixVariant[] =>
    variants.map((variant) => ({ ...variant, handicap }));
  return [
    ...forAll,
    ...handicapped(by128, byWidth(1, NEVER)),
    ...handicapped(by192, byWidth(NEVER, 1)),
    ...handicapped(reserves, RESERVE),
  ];
}

export const matmul = defineOperator({
  name: "matmul",
  summary: "C = A * B + bias. A is MxK and B is KxN, unless stored transposed.",
  parameters: {
    type: floatType,
    transposeA: flag(false, "A is stored as KxM"),
    transposeB: flag(false, "B is stored as NxK, as a linear layer's weight is"),
    batched: flag(false, "all three have a leading axis, along which A and B may have the stride 0"),
    bias: flag(false, "add a value for each column"),
    accumulate: flag(false, "C is f32, and the product is added to it"),
    precision: oneOf(["default", "tf32"], "tf32: f32 inputs are rounded, and go to the tensor cores"),
    align: { ...align, summary: "the rows of C start at multiples of this many bytes" },
  },
  settings: matrixSettings,
  check: ({ type, precision }) =>
    precision === "tf32" && type !== "f32" ? "tf32 needs the type f32" : undefined,
  signature(p) {
    const element = elementTypes[p.type];
    const batch = p.batched ? ["batch"] : [];
    return {
      A: strided([...batch, ...(p.transposeA ? ["K", "M"] : ["M", "K"])], element),
      B: strided([...batch, ...(p.transposeB ? ["N", "K"] : ["K", "N"])], element),
      C: dense([...batch, "M", "N"], p.accumulate ? t.f32 : element, p.align),
      bias: p.bias && dense(["N"], element),
    };
  },
  relative: ({ type, transposeA, transposeB, batched, accumulate, precision }) =>
    !transposeA &&
    transposeB &&
    !batched &&
    !accumulate && { kernel: "gemm", parameters: { type, precision } },

  variants(p, chip) {
    const alone = streamingWeights(chip);
    const split = { ...alone, "split-k": 0 };
    const small = { tileM: 64, tileN: 64, warps: 4 };
    if (p.type === "f32") {
      const large = { tileN: 128, pins: chip.has("multicast") ? { multicast: 1 } : undefined };
      return [large, { ...small, pins: alone }, { ...small, pins: split }];
    }
    // An operand whose K is not its last axis is copied in boxes of 64.
    const fitsBoxes = ({ tileM = 128, tileN = 256 }: MatrixVariant): boolean =>
      (!p.transposeA || tileM % 64 === 0) && (p.transposeB || tileN % 64 === 0);
    if (chip.has("wgmma")) return hopperVariants(chip, !p.transposeA).filter(fitsBoxes);
    const square = { tileN: 128, warps: 4 };
    const half = { ...square, tileM: 64 };
    const skinny = (tileM: number): MatrixVariant => ({ ...small, tileM, tileK: 128, stages: 4, swap: true });
    const skinnies = [
      { ...skinny(16), pins: alone },
      { ...skinny(16), tileK: 64, stages: 8, pins: split },
      { ...skinny(32), pins: alone },
    ];
    return [
      {},
      { tileN: 192 },
      square,
      { ...half, pins: alone },
      { ...small, pins: alone },
      { ...square, warps: 8, pins: split },
      { ...small, pins: split },
      { pins: { "stream-k": true } },
      ...skinnies,
    ].filter(fitsBoxes);
  },

  cost(p, chip, pins) {
    const element = elementTypes[p.type];
    const batch = p.batched ? "batch" : 1;
    if (p.type !== "f32" || p.precision === "tf32") return plainMatrixTime(p, chip, pins, element, { batch });
    const step = stepAlongK(p, element);
    const fmas = (p.tileM * p.tileN * step) / chip.rates.aluLanes;
    return matrixTime(p, chip, pins, { batch, bytes: [4, 4, 4], cycles: fmas, step });
  },

  body(p, { tensors: { A, B, C, bias }, sizes: { batch, M, N, K }, attributes }) {
    const [to, step] = [
      [M, N],
      [p.tileM, p.tileN],
    ];
    const points = p.batched ? { to: [...to, batch], step: [...step, 1] } : { to, step };
    t.grid({ ...points, warps: p.warps, attributes }, (m, n, ...leading) => {
      let tile = multiply(p, {
        element: elementTypes[p.type],
        depth: K,
        a: factor(A, m, !p.transposeA, ...leading),
        b: factor(B, n, p.transposeB, ...leading),
        precision: p.precision === "tf32" ? p.precision : undefined,
      });
      tile = addBias(p, tile, bias, n);
      const corner = C.at(...leading, m, n);
      if (p.accumulate) corner.atomicAdd(upright(p, tile, t.f32));
      else corner.store(upright(p, tile, C.element));
    });
  },
});
