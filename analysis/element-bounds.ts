/** Bounds on the elements of tensors that hold whole numbers: integers, and floats that are made from them. */

import * as arith from "../dialects/arith/index.ts";
import { BroadcastOp, ReshapeOp, UnpackOp } from "../dialects/tile/index.ts";
import {
  bitWidth,
  elementTypeOf,
  FloatType,
  type Operation,
  type UseIndex,
  type Value,
} from "../ir/index.ts";

export type Bounds = readonly [least: number, greatest: number];

const UNKNOWN: Bounds = [-Infinity, Infinity];
/** Unpacking a weight takes a few ops. Looking no further keeps the search short. */
const MOST_OPS = 8;

const widthOf = ({ type }: Value): number => bitWidth(elementTypeOf(type));
const signedBounds = (bits: number): Bounds => [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1];

/** Whether each element of the result is one of the operand's, in the thread that had it. */
export function keepsElements(op: Operation | undefined): op is Operation {
  return BroadcastOp.is(op) || ReshapeOp.is(op);
}

function resultBounds(op: Operation, uses: UseIndex, depth: number): Bounds {
  const operand = (position: number): Bounds => elementBounds(op.operands[position], uses, depth - 1);
  const unsigned = (): Bounds => {
    const bounds = operand(0);
    return bounds[0] >= 0 ? bounds : [0, 2 ** widthOf(op.operands[0]) - 1];
  };
  if (keepsElements(op) || arith.ExtSIOp.is(op) || arith.SIToFPOp.is(op)) return operand(0);
  if (arith.ExtUIOp.is(op) || arith.UIToFPOp.is(op)) return unsigned();
  if (UnpackOp.is(op)) return UnpackOp.view(op).signedness === "signed" ? signedBounds(4) : [0, 15];
  const adds = arith.AddIOp.is(op) || arith.AddFOp.is(op);
  if (adds || arith.SubIOp.is(op) || arith.SubFOp.is(op)) {
    const [a, b] = [operand(0), operand(1)];
    return adds ? [a[0] + b[0], a[1] + b[1]] : [a[0] - b[1], a[1] - b[0]];
  }
  if (arith.AndIOp.is(op)) {
    const masks = [operand(0), operand(1)].filter(([least]) => least >= 0);
    return masks.length > 0 ? [0, Math.min(...masks.map(([, greatest]) => greatest))] : UNKNOWN;
  }
  if (!arith.ShRSIOp.is(op) && !arith.ShRUIOp.is(op)) return UNKNOWN;
  const [[shift, widest], [least, greatest]] = [operand(1), arith.ShRSIOp.is(op) ? operand(0) : unsigned()];
  return shift === widest && shift >= 0
    ? [Math.floor(least / 2 ** shift), Math.floor(greatest / 2 ** shift)]
    : UNKNOWN;
}

/** Integers count as signed. A float has bounds only if it is a whole number, and they leave out its rounding. */
export function elementBounds(value: Value, uses: UseIndex, depth = MOST_OPS): Bounds {
  const [op, constant] = [uses.definingOp(value), Number(arith.uniformConstant(value, uses))];
  const found: Bounds = Number.isInteger(constant)
    ? [constant, constant]
    : op && depth > 0
      ? resultBounds(op, uses, depth)
      : UNKNOWN;
  if (FloatType.is(elementTypeOf(value.type))) return found;
  const ofType = signedBounds(widthOf(value));
  return found[0] >= ofType[0] && found[1] <= ofType[1] ? found : ofType;
}
