/** Moves a tile between registers and a window, with the widest instructions that its layout allows. */

import * as arith from "../../../dialects/arith/index.ts";
import * as ptx from "../../../dialects/ptx/index.ts";
import * as scf from "../../../dialects/scf/index.ts";
import type { MemoryOrder, MemoryScope } from "../../../dialects/tile/ops/indexed.ts";
import {
  bf16,
  bitWidth,
  FloatType,
  f16,
  f32,
  i1,
  i8,
  i16,
  i32,
  integerType,
  type Type,
  type Value,
} from "../../../ir/index.ts";
import {
  type MatrixPlan,
  offsetsOf,
  planMatrices,
  REPLICATED,
  type RegisterLayout,
  WIDEST_ACCESS_BYTES,
} from "../../../layout/index.ts";
import type { Condition } from "../scalars.ts";
import type { ThreadBuilder } from "../thread-builder.ts";
import { Accessor, type Address } from "./accessor.ts";
import { groupsOf, registersAt, skewedPairs } from "./groups.ts";
import type { Window } from "./window.ts";

export function guardOf(condition: Value | true): Value | undefined {
  return condition === true ? undefined : condition;
}

/**
 * Runs `move` with the widest groups that suit every accessor. Where only a run-time test can tell, both
 * that and the widest proven form are built, and the test picks between them.
 */
export function atBestWidth(
  t: ThreadBuilder,
  accessors: readonly Accessor[],
  most: number,
  move: (width: number) => readonly Value[],
): readonly Value[] {
  const widths = [16, 8, 4, 2, 1].filter(
    (width) => width <= most && accessors.every(({ widest }) => width <= widest),
  );
  const verdicts = widths.map((width) => accessors.map((accessor) => accessor.fits(width)));
  const possible = verdicts.findIndex((all) => !all.includes(false));
  const proven = verdicts.findIndex((all) => all.every((verdict) => verdict === true));
  if (possible === proven) return move(widths[proven]);
  const test = t.all(
    verdicts[possible].map((verdict) => (typeof verdict === "function" ? verdict() : verdict)),
  );
  return t.choose(
    t.predicate(test),
    () => move(widths[possible]),
    () => move(widths[proven]),
  );
}

/** What a group travels as: 32-bit words where it fills them, else one integer or the element itself. */
function carriers(element: Type, count: number): Type[] {
  const bits = bitWidth(element);
  if (bits >= 32 || count === 1) return new Array<Type>(count).fill(element);
  return bits * count < 32 ? [integerType(bits * count)] : new Array<Type>((bits * count) / 32).fill(i32);
}

function carry(t: ThreadBuilder, scalars: readonly Value[]): Value[] {
  const count = carriers(scalars[0].type, scalars.length).length;
  const each = scalars.length / count;
  return Array.from({ length: count }, (_, word) => t.pack(scalars.slice(word * each, (word + 1) * each)));
}

/** The accessor of the rows that `ldmatrix` or `stmatrix` would address, where those beat plain accesses. */
function matrixAccess(
  t: ThreadBuilder,
  accessor: Accessor,
): { plan: MatrixPlan; rows: Accessor } | undefined {
  const { window, layout, inner, elementBytes } = accessor;
  const rowElements = WIDEST_ACCESS_BYTES / elementBytes;
  // Where threads have windows of their own, a warp has no matrix in common.
  if (
    window.owner !== undefined ||
    window.space !== "shared" ||
    inner === undefined ||
    accessor.widest === rowElements
  )
    return undefined;
  const plan =
    accessor.isWhole && accessor.fits(rowElements) === true
      ? planMatrices(layout, inner, elementBytes)
      : undefined;
  return plan && { plan, rows: new Accessor(t, window, plan.rows) };
}

/** The elements of a window, by register; zero outside it. */
export function readTile(t: ThreadBuilder, window: Window, layout: RegisterLayout): readonly Value[] {
  if (window.element === i1)
    return readTile(t, { ...window, element: i8 }, layout).map((byte) => t.compare("ne", byte, 0));
  const { element, space, buffer } = window;
  const accessor = new Accessor(t, window, layout);
  const count = layout.size("register");
  const scalars = new Array<Value>(count);
  const place = (registers: readonly number[], words: readonly Value[]): void => {
    for (const [i, scalar] of words.flatMap((word) => t.unpack(word, element)).entries())
      scalars[registers[i]] = scalar;
  };

  const matrices = matrixAccess(t, accessor);
  if (matrices) {
    const { plan, rows } = matrices;
    const values = new Array<Type>((plan.elements.length * accessor.elementBytes) / 4).fill(i32);
    for (const offset of offsetsOf(plan.rows.digits.register, layout.rank)) {
      place(
        registersAt(layout, offset, plan.elements),
        t.create(ptx.LdmatrixOp, { ...rows.address(offset), transpose: plan.transpose, values }).values,
      );
    }
    return scalars;
  }

  const skewed = skewedPairs(t, accessor, "load");
  if (skewed) {
    const values = carriers(element, accessor.widest);
    for (const { groups, addresses } of skewed.pairs) {
      const loaded = addresses.map((at) => t.create(ptx.LdOp, { ...at, space, values }).values);
      for (const [i, words] of skewed.swap(loaded).entries()) place(groups[i], words);
    }
    return scalars;
  }

  const nc = space === "global" && t.scope.isReadOnly(buffer);
  const words = atBestWidth(t, [accessor], WIDEST_ACCESS_BYTES, (width) => {
    const values = carriers(element, width);
    for (const { offset, registers } of groupsOf(layout, accessor.inner, width)) {
      const inside = accessor.inside(offset);
      if (!inside) for (const register of registers) scalars[register] = t.constant(0, element);
      else
        place(
          registers,
          t.create(ptx.LdOp, { ...accessor.address(offset), guard: guardOf(inside), space, nc, values })
            .values,
        );
    }
    return t.packAll([...scalars]);
  });
  return t.unpackAll(words, element, count);
}

/** Calls `emit` for each group that may lie inside, with the guard that also picks one of its holders. */
export function eachOwnedGroup(
  t: ThreadBuilder,
  accessor: Accessor,
  most: number,
  emit: (registers: readonly number[], at: Address & { guard: Value | undefined }) => void,
): void {
  const owner: Condition = accessor.window.owner ?? t.ownsElements(accessor.layout);
  atBestWidth(t, [accessor], most, (width) => {
    for (const { offset, registers } of groupsOf(accessor.layout, accessor.inner, width)) {
      const touched = t.all([owner, accessor.inside(offset)]);
      if (touched) emit(registers, { ...accessor.address(offset), guard: guardOf(touched) });
    }
    return [];
  });
}

export function writeTile(
  t: ThreadBuilder,
  window: Window,
  layout: RegisterLayout,
  scalars: readonly Value[],
): void {
  if (window.element === i1) {
    const bytes = scalars.map((bit) => t.select(bit, t.constant(1, i8), t.constant(0, i8)));
    writeTile(t, { ...window, element: i8 }, layout, bytes);
    return;
  }
  const accessor = new Accessor(t, window, layout);
  const unique = window.owner === undefined && layout.digitsAlong(REPLICATED).length === 0;
  const matrices = unique && t.target.features.has("stmatrix") ? matrixAccess(t, accessor) : undefined;
  if (!matrices) {
    const skewed = unique ? skewedPairs(t, accessor, "store") : undefined;
    if (skewed) {
      for (const { groups, addresses } of skewed.pairs) {
        const words = groups.map((registers) =>
          carry(
            t,
            registers.map((register) => scalars[register]),
          ),
        );
        for (const [i, values] of skewed.swap(words).entries())
          t.create(ptx.StOp, { ...addresses[i], space: "shared", values });
      }
      return;
    }
    eachOwnedGroup(t, accessor, WIDEST_ACCESS_BYTES, (registers, at) => {
      t.create(ptx.StOp, {
        ...at,
        space: window.space,
        values: carry(
          t,
          registers.map((register) => scalars[register]),
        ),
      });
    });
    return;
  }
  const { plan, rows } = matrices;
  const asWord = (source: Value): Value =>
    source.type === i32 ? source : t.create(arith.BitcastOp, { source, result: i32 }).result;
  for (const offset of offsetsOf(plan.rows.digits.register, layout.rank)) {
    const values = carry(
      t,
      registersAt(layout, offset, plan.elements).map((register) => scalars[register]),
    );
    t.create(ptx.StmatrixOp, {
      ...rows.address(offset),
      transpose: plan.transpose,
      values: values.map(asWord),
    });
  }
}

/** Does what no atomic instruction can: the new value is swapped in until no other thread came between. */
export function updateByExchange(
  t: ThreadBuilder,
  at: Address & { space: Window["space"]; order?: MemoryOrder; scope?: MemoryScope },
  element: Type,
  update: (old: Value) => Value,
): Value {
  const word = integerType(bitWidth(element));
  const type = ({ 16: "b16", 32: "b32" } as const)[bitWidth(element)] ?? "b64";
  const before = t.block([word], ([expected]) => {
    const [value] = t.unpack(update(t.unpack(expected, element)[0]), word);
    const { old } = t.create(ptx.AtomOp, { ...at, value, compare: expected, kind: "cas", type });
    t.create(scf.ConditionOp, { condition: t.compare("ne", old, expected), args: [old] });
  });
  const after = t.block([word], (values) => t.create(scf.YieldOp, { values }));
  return t.unpack(
    t.create(scf.WhileOp, { inits: [t.constant(0, word)], before, after, results: [word] }).results[0],
    element,
  )[0];
}

/** Adds each element to its place atomically. Neighbours share an instruction only where they are neighbours in memory. */
export function addTile(
  t: ThreadBuilder,
  window: Window,
  layout: RegisterLayout,
  scalars: readonly Value[],
): void {
  const { element, space } = window;
  const isHalf = element === f16 || element === bf16;
  const bits = bitWidth(element);
  if (bits < 16)
    t.fail(`the hardware has no atomic access to a single byte, so it cannot add ${element} atomically`);
  const vectors = space === "global" && t.target.computeCapability >= 90 && (isHalf || element === f32);
  const most = vectors ? WIDEST_ACCESS_BYTES : isHalf ? 2 : 1;
  eachOwnedGroup(t, new Accessor(t, window, layout), most, (registers, at) => {
    if (element === i16) {
      t.when(at.guard, () =>
        updateByExchange(t, { address: at.address, offset: at.offset, space }, i16, (old) =>
          t.binary(arith.AddIOp, old, scalars[registers[0]]),
        ),
      );
      return;
    }
    const paired = registers.length > 1;
    const half = element === f16 ? (paired ? "f16x2" : "f16") : paired ? "bf16x2" : "bf16";
    const wide = FloatType.is(element) ? (bits === 32 ? "f32" : "f64") : bits === 32 ? "s32" : "u64";
    const values = carry(
      t,
      registers.map((register) => scalars[register]),
    );
    t.create(ptx.RedOp, { ...at, space, kind: "add", type: isHalf ? half : wide, values });
  });
}

/** Converts between float types with one rounding. */
export function convertFloat(t: ThreadBuilder, source: Value, result: Type): Value {
  if (source.type === result) return source;
  const widening = bitWidth(result) - bitWidth(source.type);
  if (widening === 0) return convertFloat(t, convertFloat(t, source, f32), result);
  return t.once(
    `convert ${source.id} ${result.id}`,
    () => t.create(widening > 0 ? arith.ExtFOp : arith.TruncFOp, { source, result }).result,
  );
}
