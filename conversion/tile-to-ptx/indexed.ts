/** Gathers, scatters and atomics. */

import * as arith from "../../dialects/arith/index.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import * as tile from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { FloatType, type Operation, TensorType, type Type, type Value } from "../../ir/index.ts";
import type { ViewOf } from "../../ir/op-definition.ts";
import { bitWidth, elementTypeOf } from "../../ir/types.ts";
import { Accessor, type Address } from "../thread/access/accessor.ts";
import { type Piece, piecesOf } from "../thread/access/indexed.ts";
import { addTile, eachOwnedGroup, readTile, updateByExchange, writeTile } from "../thread/access/moves.ts";
import type { ThreadBuilder } from "../thread/index.ts";
import { threadPattern } from "../thread/patterns.ts";

const registersOf = (t: ThreadBuilder, value: Value): readonly Value[] =>
  TensorType.is(value.type) ? t.registers(value) : [value];

function piecesFor(t: ThreadBuilder, op: Operation, { type }: Value): Piece[] {
  return piecesOf(t, tile.Indexes.of(op) ?? t.fail(`'${op.name}' has no indices`), type);
}

function writePieces(t: ThreadBuilder, op: Operation, value: Value, write: typeof writeTile): void {
  const scalars = registersOf(t, value);
  for (const { window, layout, registers } of piecesFor(t, op, value))
    write(
      t,
      window,
      layout,
      registers.map((register) => scalars[register]),
    );
}

type Place = Address & { readonly guard: Value | undefined; readonly space: "global" | "shared" };

/** Runs `access` on each element that this thread answers for, and gathers what it gives. The rest is zero. */
function eachElement(
  t: ThreadBuilder,
  op: Operation,
  moved: Value,
  access: (register: number, at: Place) => Value | undefined,
): Value {
  const { type } = moved;
  const found = new Array<Value>(TensorType.is(type) ? layoutOf(type).size("register") : 1).fill(
    t.constant(0, elementTypeOf(type)),
  );
  for (const { window, layout, registers } of piecesFor(t, op, moved)) {
    eachOwnedGroup(t, new Accessor(t, window, layout), 1, ([own], at) => {
      found[registers[own]] = access(registers[own], { ...at, space: window.space }) ?? found[registers[own]];
    });
  }
  return TensorType.is(type) ? t.tensor(found, type) : found[0];
}

const UPDATES = {
  add: [arith.AddIOp, arith.AddFOp],
  min: [arith.MinSIOp, arith.MinNumFOp],
  max: [arith.MaxSIOp, arith.MaxNumFOp],
  umin: [arith.MinUIOp],
  umax: [arith.MaxUIOp],
  and: [arith.AndIOp],
  or: [arith.OrIOp],
  xor: [arith.XOrIOp],
} as const;

type Instruction = Pick<ViewOf<typeof ptx.AtomOp>, "kind" | "type">;

function instructionFor(t: ThreadBuilder, kind: tile.AtomicKind, element: Type): Instruction | undefined {
  const bits = bitWidth(element);
  const word = bits === 32 ? "b32" : "b64";
  if (kind === "cas") return { kind, type: bits === 16 ? "b16" : word };
  if (kind === "add" && FloatType.is(element)) {
    const type = (["f16", "bf16", "f32", "f64"] as const).find((name) => name === element.text);
    return type && (type !== "bf16" || t.target.computeCapability >= 90) ? { kind, type } : undefined;
  }
  if (bits === 16) return undefined;
  if (kind === "exchange") return { kind: "exch", type: word };
  if (FloatType.is(element)) return undefined;
  if (kind === "and" || kind === "or" || kind === "xor") return { kind, type: word };
  if (kind === "umin" || kind === "umax")
    return { kind: kind === "umin" ? "min" : "max", type: bits === 32 ? "u32" : "u64" };
  return { kind, type: bits === 32 ? "s32" : "s64" };
}

const lowerAtomic = threadPattern(tile.AtomicOp, ({ op, kind, value, compare, order, scope, old }, t) => {
  if (!old && kind === "add" && order === "relaxed" && scope !== "sys")
    return writePieces(t, op, value, addTile);
  const element = elementTypeOf(value.type);
  const [values, expected] = [registersOf(t, value), compare && registersOf(t, compare)];
  const instruction = instructionFor(t, kind, element);
  const result = eachElement(t, op, value, (register, { guard, ...place }) => {
    const at = { ...place, order, scope };
    if (instruction)
      return t.create(ptx.AtomOp, {
        ...at,
        ...instruction,
        guard,
        value: values[register],
        compare: expected?.[register],
      }).old;
    const update = (before: Value): Value =>
      kind === "exchange" || kind === "cas"
        ? values[register]
        : t.binary(
            UPDATES[kind].at(Number(FloatType.is(element))) ?? UPDATES[kind][0],
            before,
            values[register],
          );
    const swap = (): Value[] => [updateByExchange(t, at, element, update)];
    return (guard ? t.choose(guard, swap, () => [t.constant(0, element)]) : swap())[0];
  });
  return old && result;
});

export const indexedPatterns = [
  threadPattern(tile.GatherNdOp, ({ op, result }, t) => {
    const scalars: Value[] = [];
    for (const { window, layout, registers } of piecesFor(t, op, result)) {
      for (const [i, scalar] of readTile(t, window, layout).entries()) scalars[registers[i]] = scalar;
    }
    return t.tensor(scalars, result.type);
  }),
  threadPattern(tile.ScatterOp, ({ op, value }, t) => writePieces(t, op, value, writeTile)),
  lowerAtomic,
  threadPattern(tile.AtomicLoadOp, ({ op, order, scope, result }, t) =>
    eachElement(
      t,
      op,
      result,
      (_, at) => t.create(ptx.LdOp, { ...at, order, scope, values: [elementTypeOf(result.type)] }).values[0],
    ),
  ),
  threadPattern(tile.AtomicStoreOp, ({ op, value, order, scope }, t) => {
    const values = registersOf(t, value);
    eachElement(
      t,
      op,
      value,
      (register, at) => void t.create(ptx.StOp, { ...at, order, scope, values: [values[register]] }),
    );
  }),
];
