/**
 * A matrix times a vector, written as products and a sum in f32, spends most of its instructions on widening. If both
 * factors are exact in 16 bits, `mma.sync` gives the same products, and sums them where they lie:
 *
 *   reduce add (mulf (sitofp w - 8), broadcast (extf x))
 *   reduce add (mulf {tile.dot_product} (extf (sitofp w - 8 : f16)), broadcast (extf x))
 */

import { elementBounds, keepsElements } from "../../analysis/element-bounds.ts";
import { quadsHoldLines } from "../../analysis/instructions/quad-sums.ts";
import * as arith from "../../dialects/arith/index.ts";
import { FuncOp } from "../../dialects/func/index.ts";
import { MmaSyncOp, WgmmaOp } from "../../dialects/nvgpu/index.ts";
import { Tcgen05MmaOp } from "../../dialects/tcgen05/index.ts";
import { BroadcastOp, PartialReduceOp, ReduceOp, ReshapeOp } from "../../dialects/tile/index.ts";
import { type Grid, mapGrids } from "../../dialects/tile/scope.ts";
import {
  type Builder,
  bf16,
  collect,
  elementTypeOf,
  emitWarning,
  f8E4M3FN,
  f8E5M2,
  f16,
  f32,
  findOp,
  type Operation,
  type Type,
  UseIndex,
  Value,
  type ViewOf,
  withElementType,
} from "../../ir/index.ts";
import { boolOption, definePass } from "../../pass-manager/index.ts";
import { dotProductPin } from "./loops/pins.ts";
import { Sweep } from "./loops/sweep.ts";

type Product = ViewOf<typeof arith.MulFOp>;

/** Each holds all integers up to this magnitude. */
const HALF_TYPES = new Map<Type, number>([
  [f16, 2048],
  [bf16, 256],
]);

/** Whether `half` holds an f32 tensor exactly, and every step on the way to it: narrow floats, or small whole numbers. */
function isExactIn(half: Type, value: Value, uses: UseIndex): boolean {
  const widened = uses.producer(value, arith.ExtFOp);
  if (widened) return [half, f8E4M3FN, f8E5M2].includes(elementTypeOf(widened.source.type));
  const isSmall = elementBounds(value, uses).every((bound) => Math.abs(bound) <= (HALF_TYPES.get(half) ?? 0));
  return isSmall && stepsBefore(value, uses).every((step) => isExactIn(half, step, uses));
}

/** The f32 operands of the op that makes a tensor. */
function stepsBefore(value: Value, uses: UseIndex): Value[] {
  return uses.definingOp(value)?.operands.filter(({ type }) => elementTypeOf(type) === f32) ?? [];
}

/** The same numbers, worked out in `half`. */
function narrowed(builder: Builder, half: Type, value: Value, uses: UseIndex): Value {
  const [op, type] = [uses.definingOp(value), withElementType(value.type, half)];
  const constant = arith.uniformConstant(value, uses);
  if (!op || constant !== undefined) return arith.constant(builder, Number(constant), type);
  if (arith.ExtFOp.is(op) && op.operands[0].type === type) return op.operands[0];
  const steps = stepsBefore(value, uses);
  const operands = op.operands.map((it) => (steps.includes(it) ? narrowed(builder, half, it, uses) : it));
  return builder.insert(op.with({ operands, results: [new Value(type)] })).results[0];
}

function originOf(value: Value, uses: UseIndex): Value {
  const op = uses.definingOp(value);
  return keepsElements(op) ? originOf(op.operands[0], uses) : value;
}

function isVector(value: Value, uses: UseIndex): boolean {
  const op = uses.definingOp(value);
  if (BroadcastOp.is(op)) return true;
  return op !== undefined && (ReshapeOp.is(op) || arith.ExtFOp.is(op)) && isVector(op.operands[0], uses);
}

function sumObjection(products: Value, uses: UseIndex): string | undefined {
  const [user, ...others] = uses.users(products);
  const isAlone = user && others.length === 0 && uses.parent(user) === uses.ancestors(products)[0];
  if (isAlone && ReshapeOp.is(user)) return sumObjection(user.results[0], uses);
  const sum = ReduceOp.match(user) ?? PartialReduceOp.match(user);
  if (!isAlone || sum?.kind !== "add") return "a sum in the same block must be the only use of the products";
  return quadsHoldLines(sum.source.type, sum.dim)
    ? undefined
    : "four neighbouring lanes must hold each line of the sum, a multiple of four elements each";
}

/** The type for both factors, or why there is none. `types` has those that other products gave their factors. */
function halfTypeOf(
  { lhs, rhs, result, fastmath }: Product,
  types: ReadonlyMap<Value, Type>,
  uses: UseIndex,
): Type | string {
  if (elementTypeOf(result.type) !== f32 || !fastmath.includes("contract"))
    return "the products must be f32, with 'contract'";
  const factors = [lhs, rhs].map((factor) => originOf(factor, uses));
  const suits = (half: Type): boolean =>
    factors.every((factor) => (types.get(factor) ?? half) === half && isExactIn(half, factor, uses));
  return (
    sumObjection(result, uses) ??
    [...HALF_TYPES.keys()].find(suits) ??
    "f16 or bf16 must hold both factors exactly"
  );
}

function selectDotProducts(grid: Grid, isDefault: boolean): Operation {
  const products = collect(grid.body, arith.MulFOp);
  const isAsked = ({ op }: Product): boolean => dotProductPin.of(op) === true;
  // Tensor cores that have other work would make a sum wait for it.
  const isBusy = findOp(grid.op, (op) => WgmmaOp.is(op) || MmaSyncOp.is(op) || Tcgen05MmaOp.is(op));
  if ((isBusy || !isDefault) && !products.some(isAsked)) return grid.op;
  const uses = UseIndex.of(grid.op);
  const [marks, types] = [new Map<Operation, true | undefined>(), new Map<Value, Type>()];
  for (const product of products) {
    const { op, lhs, rhs } = product;
    if (!(dotProductPin.of(op) ?? (isDefault && [lhs, rhs].some((factor) => isVector(factor, uses)))))
      continue;
    const half = isBusy ? "the grid has other MMAs" : halfTypeOf(product, types, uses);
    if (typeof half !== "string") {
      marks.set(op, true);
      for (const factor of [lhs, rhs]) types.set(originOf(factor, uses), half);
    } else if (isAsked(product)) {
      emitWarning(op.location, `'${dotProductPin.name}' has no effect: ${half}`);
      marks.set(op, undefined);
    }
  }
  if (marks.size === 0) return grid.op;
  return Sweep.over(grid, (op, sweep) => {
    const { builder } = sweep;
    if (marks.has(op)) return Boolean(builder.insert(dotProductPin.set(op, marks.get(op))));
    const [wide] = op.results;
    const half = types.get(wide);
    const source = half && narrowed(builder, half, wide, uses);
    if (!source || source === op.operands[0]) return false;
    return sweep.replace(op, [builder.create(arith.ExtFOp, { source, result: wide.type }).result]);
  });
}

export const dotProductsOption = boolOption(
  true,
  "Sum the products of a matrix and a vector of 16-bit factors with mma.sync",
);

export const selectDotProductsPass = definePass({
  name: "tile-select-dot-products",
  summary:
    "Marks with `tile.dot_product` the products of a matrix and a vector that `mma.sync` can sum, and narrows their factors.",
  anchor: FuncOp,
  options: { dotProducts: dotProductsOption },
  run: (func, { dotProducts }) => mapGrids(func, (grid) => selectDotProducts(grid, dotProducts)),
});
