/** Gathers, scatters and atomics. Elements are taken in row-major order, which is one of the orders allowed. */

import type { Scalar } from "../../dialects/arith/scalars.ts";
import * as tile from "../../dialects/tile/index.ts";
import { type Operation, TensorType, type Value } from "../../ir/index.ts";
import { elementTypeOf } from "../../ir/types.ts";
import { countElements, elementCodec, unflatten } from "../../numerics/elements.ts";
import { type Agent, defineRule } from "../agent.ts";
import { combiners } from "../combiners.ts";
import { Window } from "../regions.ts";
import { Fault, type RuntimeValue, Tile } from "../values.ts";

/** Only an element that is asked for must be free of poison. */
function elementOf(agent: Agent, value: Value, i: number): Scalar {
  return TensorType.is(value.type) ? agent.tile(value, () => [i]).elements[i] : agent.scalar(value);
}

/** Visits each element that the mask lets through, and gathers what `access` gives. The rest is zero. */
function eachElement(
  agent: Agent,
  op: Operation,
  { type }: Value,
  access: (cell: Window, i: number) => Scalar | undefined,
): [RuntimeValue] {
  const indexed = tile.Indexes.of(op);
  if (!indexed) throw new Fault("has no indices");
  const { slice, indices, indexedRank, shape, mask } = indexed;
  const memory = agent.memory(slice.buffer);
  const at = (value: Value, i: number): Scalar =>
    elementOf(agent, value, Math.floor(i / countElements(shape.slice(tile.shapeOf(value.type).length))));
  const found = Tile.zeros({ shape, element: elementTypeOf(type) });
  for (let i = 0; i < found.elements.length; i++) {
    if (mask && !at(mask, i)) continue;
    const coordinates = unflatten(i, shape);
    const offsets = slice.offsets.map((start, axis) => {
      const [tensor, running] = [indices[axis], axis - slice.offsets.length + shape.length];
      if (tensor) return Number(at(tensor, i));
      return agent.index(start) + (running >= indexedRank ? coordinates[running] : 0);
    });
    if (offsets.some((offset, axis) => offset < 0 || offset >= memory.shape[axis])) continue;
    found.elements[i] = access(new Window(memory, offsets, [], []), i) ?? found.elements[i];
  }
  return [TensorType.is(type) ? found : found.elements[0]];
}

function write({ op, value }: { op: Operation; value: Value }, agent: Agent): void {
  eachElement(agent, op, value, (cell, i) => void cell.fill(elementOf(agent, value, i)));
}

const read = ({ op, result }: { op: Operation; result: Value }, agent: Agent): [RuntimeValue] =>
  eachElement(agent, op, result, (cell) => cell.read()[0]);

defineRule(tile.GatherNdOp, read);
defineRule(tile.AtomicLoadOp, read);
defineRule(tile.ScatterOp, write);
defineRule(tile.AtomicStoreOp, write);

function updated(kind: Exclude<tile.AtomicKind, "cas">, old: Scalar, value: Scalar): Scalar {
  if (kind === "exchange") return value;
  if (kind === "add" || kind === "min" || kind === "max") return combiners[kind](old, value);
  const [a, b] = [old, value].map((scalar) => BigInt.asUintN(64, BigInt(scalar)));
  return { umin: combiners.min(a, b), umax: combiners.max(a, b), and: a & b, or: a | b, xor: a ^ b }[kind];
}

defineRule(tile.AtomicOp, ({ op, kind, value, compare, old }, agent) => {
  const results = eachElement(agent, op, value, (cell, i) => {
    const [[before], given] = [cell.read(), elementOf(agent, value, i)];
    if (kind !== "cas") cell.fill(elementCodec(cell.memory.type).fit(updated(kind, before, given)));
    else if (Object.is(before, compare && elementOf(agent, compare, i))) cell.fill(given);
    return before;
  });
  return old && results;
});
