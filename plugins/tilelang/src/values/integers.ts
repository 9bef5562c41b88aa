/** Arithmetic on affine forms. What is not affine becomes a new atom, with as tight a range as is easily known. */
import { bitWidth, index, type Type } from "tile-opt";
import { arith } from "tile-opt/dialects";
import { Affine, Axis, floorDiv, gcd, least, most, type Range, Unknown, within } from "./affine.ts";
import { type AnyOp, commonAxes, type Datum, type Emitter, typeOn } from "./emitter.ts";
import { heldAs, isUnsigned, neverWraps, rangeOfType } from "./types.ts";

export const integerDatum = (form: Affine, type: Type): Datum => ({ type, form, axes: form.axes });

export function clamped({ min, max }: Range, type: Type): Range {
  const all = rangeOfType(type);
  return min > all.max || max < all.min ? all : { min: most(min, all.min), max: least(max, all.max) };
}

const fits = (form: Affine, type: Type): boolean => within(form.range, rangeOfType(type));

const refinerIn = (form: Affine): (() => never) | undefined =>
  [...form.terms.keys()].filter((atom) => atom instanceof Unknown).find(({ refine }) => refine)?.refine;

/** Restarts the loop if splitting one of its axes would make an index affine. */
export function refine(form: Affine): void {
  refinerIn(form)?.();
}

/** The form's value as C converts it to `type`. */
export function wrapped(e: Emitter, form: Affine, type: Type): Affine {
  if (fits(form, type)) return form;
  const [width, all] = [bitWidth(type), rangeOfType(type)];
  if (form.constant !== undefined)
    return Affine.of((isUnsigned(type) ? BigInt.asUintN : BigInt.asIntN)(width, form.constant));
  if (width < 8) return floorMod(e, form.minus(all.min), Affine.of(1 << width), heldAs(type)).plus(all.min);
  const axes = commonAxes([integerDatum(form, type)]);
  return e.once(`wrap ${form.key} ${type}`, () =>
    Affine.of(new Unknown(e.integer(form, heldAs(type), axes), axes, all)),
  );
}

/** The result of an op on two forms. */
export function opaque(
  e: Emitter,
  definition: AnyOp,
  [a, b]: readonly Affine[],
  type: Type,
  range = rangeOfType(type),
  refiner?: () => never,
): Affine {
  const axes = commonAxes([a, b].map((form) => integerDatum(form, type)));
  // The compiler's analyses of loops and addresses see through `index` arithmetic best.
  const isIndex =
    axes.length === 0 && neverWraps(type) && fits(a, type) && fits(b, type) && INDEX_OPS.includes(definition);
  const element = isIndex ? index : heldAs(type);
  return e.once(`${Reflect.get(definition, "name")} ${a.key}, ${b.key} : ${type}`, () => {
    const [lhs, rhs] = [a, b].map((form) => e.integer(form, element, axes));
    const value = e.emit(definition, { lhs, rhs, result: typeOn(axes, element) });
    return Affine.of(new Unknown(value, axes, clamped(range, type), refiner ?? refinerIn(a)));
  });
}

const INDEX_OPS: readonly AnyOp[] = [
  arith.DivUIOp,
  arith.RemUIOp,
  arith.MinSIOp,
  arith.MaxSIOp,
  arith.MulIOp,
];

export function product(e: Emitter, a: Affine, b: Affine, type: Type): Affine {
  if (a.constant !== undefined) return b.times(a.constant);
  if (b.constant !== undefined) return a.times(b.constant);
  // Constant factors stay outside, where they prove alignments.
  const [[x, j], [y, k]] = [a, b].map((form): [Affine, bigint] => {
    const factor = [...form.terms.values()].reduce(gcd, form.offset);
    return [form.divided(factor).quotient, factor];
  });
  const corners = [x.range.min, x.range.max].flatMap((p) => [p * y.range.min, p * y.range.max]);
  const range = { min: least(...corners), max: most(...corners) };
  const isExact = neverWraps(type) || within(range, rangeOfType(type));
  return opaque(e, arith.MulIOp, [x, y], type, isExact ? range : undefined).times(j * k);
}

export function extreme(e: Emitter, kind: "min" | "max", a: Affine, b: Affine, type: Type): Affine {
  const { min, max } = a.minus(b).range;
  if (max <= 0n || min >= 0n) return max <= 0n === (kind === "min") ? a : b;
  const pick = kind === "min" ? least : most;
  const [signed, unsigned] = kind === "min" ? [arith.MinSIOp, arith.MinUIOp] : [arith.MaxSIOp, arith.MaxUIOp];
  const range = { min: pick(a.range.min, b.range.min), max: pick(a.range.max, b.range.max) };
  return opaque(e, isUnsigned(type) ? unsigned : signed, [a, b], type, range);
}

/** Splits the axis that runs across multiples of the divisor, if only axes are left in the remainder. */
function splitterFor(rest: Affine, divisor: bigint): (() => never) | undefined {
  for (const [axis, step] of rest.terms) {
    if (!(axis instanceof Axis) || step < 0n || divisor % step !== 0n) continue;
    const [factor, { split }] = [Number(divisor / step), axis];
    const others = rest.minus(Affine.of(axis).times(step)).range;
    if (
      split &&
      factor < axis.extent &&
      axis.extent % factor === 0 &&
      within(others, { min: 0n, max: step - 1n })
    )
      return () => split(factor);
  }
  return undefined;
}

interface Division {
  quotient(): Affine;
  remainder(): Affine;
}

function byConstant(e: Emitter, form: Affine, divisor: bigint, type: Type): Division {
  const parts = form.divided(divisor);
  // The rest alone may not have the sign, or fit the type, that the whole does.
  const keepsWhole = !neverWraps(type) && !fits(parts.rest, type);
  const { quotient, rest } = keepsWhole ? { quotient: Affine.of(0), rest: form } : parts;
  const range = { min: floorDiv(rest.range.min, divisor), max: floorDiv(rest.range.max, divisor) };
  if (range.min === range.max)
    return { quotient: () => quotient.plus(range.min), remainder: () => rest.minus(range.min * divisor) };
  // (32 k + i) / 128 is k / 4 where i is below 32.
  const steps = [...rest.terms.values()].map((factor) => gcd(factor, divisor)).sort((a, b) => Number(b - a));
  for (const step of steps.filter((candidate) => candidate > 1n && candidate < divisor)) {
    const { quotient: coarse, rest: fine } = rest.divided(step);
    if (!within(fine.range, { min: 0n, max: step - 1n })) continue;
    const inner = byConstant(e, coarse, divisor / step, type);
    return {
      quotient: () => quotient.plus(inner.quotient()),
      remainder: () => inner.remainder().times(step).plus(fine),
    };
  }
  const splitter = splitterFor(rest, divisor);
  const [by, remainders] = [Affine.of(divisor), { min: 0n, max: divisor - 1n }];
  const isPlainIndex = rest.axes.length === 0 && rest.range.min >= 0n && fits(rest, type);
  if ((divisor & (divisor - 1n)) === 0n && !isPlainIndex) {
    const shift = Affine.of(divisor.toString(2).length - 1);
    return {
      quotient: () =>
        quotient.plus(
          opaque(e, isUnsigned(type) ? arith.ShRUIOp : arith.ShRSIOp, [rest, shift], type, range, splitter),
        ),
      remainder: () => opaque(e, arith.AndIOp, [rest, by.minus(1)], type, remainders, splitter),
    };
  }
  const general = byAnything(e, rest, by, type, splitter);
  return { quotient: () => quotient.plus(general.quotient()), remainder: general.remainder };
}

function byAnything(e: Emitter, a: Affine, b: Affine, type: Type, splitter?: () => never): Division {
  const remainders = b.range.min >= 0n ? { min: 0n, max: most(b.range.max - 1n, 0n) } : undefined;
  if (a.range.min >= 0n && remainders) {
    const range = { min: a.range.min / most(b.range.max, 1n), max: a.range.max / most(b.range.min, 1n) };
    return {
      quotient: () => opaque(e, arith.DivUIOp, [a, b], type, range, splitter),
      remainder: () => opaque(e, arith.RemUIOp, [a, b], type, remainders, splitter),
    };
  }
  const divisor = b.constant ?? 0n;
  const range =
    divisor > 0n ? { min: floorDiv(a.range.min, divisor), max: floorDiv(a.range.max, divisor) } : undefined;
  const quotient = (): Affine => opaque(e, arith.FloorDivSIOp, [a, b], type, range);
  return {
    quotient,
    remainder: () => opaque(e, arith.SubIOp, [a, product(e, quotient(), b, type)], type, remainders),
  };
}

function divide(e: Emitter, a: Affine, b: Affine, type: Type): Division {
  const [dividend, divisor = 0n] = [a.constant, b.constant];
  if (divisor > 0n) return byConstant(e, a, divisor, type);
  if (dividend === undefined || divisor === 0n) return byAnything(e, a, b, type);
  const quotient = floorDiv(dividend, divisor);
  return { quotient: () => Affine.of(quotient), remainder: () => a.minus(quotient * divisor) };
}

export const floorQuotient = (e: Emitter, a: Affine, b: Affine, type: Type): Affine =>
  divide(e, a, b, type).quotient();
export const floorMod = (e: Emitter, a: Affine, b: Affine, type: Type): Affine =>
  divide(e, a, b, type).remainder();

/** C's `/` and `%`. */
export function truncating(e: Emitter, kind: keyof Division, a: Affine, b: Affine, type: Type): Affine {
  if (a.range.min >= 0n && b.range.min >= 0n) return divide(e, a, b, type)[kind]();
  return opaque(e, kind === "quotient" ? arith.DivSIOp : arith.RemSIOp, [a, b], type);
}

export type Bitwise = "and" | "or" | "xor" | "shl" | "shr";

const ON_CONSTANTS: Record<Bitwise, (a: bigint, b: bigint) => bigint> = {
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  shl: (a, b) => a << (b & 127n),
  shr: (a, b) => a >> (b & 127n),
};

export function bitwise(e: Emitter, kind: Bitwise, a: Affine, b: Affine, type: Type): Affine {
  const [x, y] = [a.constant, b.constant];
  if (x !== undefined && y !== undefined) return wrapped(e, Affine.of(ON_CONSTANTS[kind](x, y)), type);
  const isShift = y !== undefined && y >= 0n && y < bitWidth(type) - 1;
  if (kind === "shr" && isShift && fits(a, type)) return floorQuotient(e, a, Affine.of(1n << y), type);
  if (kind === "shl" && isShift && fits(a.times(1n << y), type)) return a.times(1n << y);
  if (kind === "and" && y !== undefined && y > 0n && (y & (y + 1n)) === 0n && y < rangeOfType(type).max)
    return floorMod(e, a, b.plus(1), type);
  const naturals = [a, b]
    .filter((form) => form.range.min >= 0n && fits(form, type))
    .map(({ range }) => range.max);
  const upTo = (max: bigint | false): Range | undefined => (max === false ? undefined : { min: 0n, max });
  const allBits = upTo(naturals.length === 2 && (1n << BigInt(most(...naturals).toString(2).length)) - 1n);
  switch (kind) {
    case "and":
      return opaque(e, arith.AndIOp, [a, b], type, upTo(naturals.length > 0 && least(...naturals)));
    case "or":
      return opaque(e, arith.OrIOp, [a, b], type, allBits);
    case "xor":
      return opaque(e, arith.XOrIOp, [a, b], type, allBits);
    case "shl":
      return opaque(e, arith.ShLIOp, [a, b], type);
    case "shr":
      return opaque(
        e,
        isUnsigned(type) ? arith.ShRUIOp : arith.ShRSIOp,
        [a, b],
        type,
        upTo(a.range.min >= 0n && fits(a, type) && a.range.max),
      );
  }
}
