/** Conversions of values, and of bits. */
import {
  bitWidth,
  elementTypeOf,
  FloatType,
  f8E8M0FNU,
  f16,
  f32,
  i1,
  i8,
  i32,
  type Type,
  withElementType,
} from "tile-opt";
import { arith, math } from "tile-opt/dialects";
import {
  all,
  binary,
  bits,
  compare,
  constantOf,
  datumOf,
  floatOp,
  formOf,
  lanewise,
  select,
} from "./arithmetic.ts";
import type { AnyOp, Datum, Emitter } from "./emitter.ts";
import { integerDatum, wrapped } from "./integers.ts";
import { bitsInMemory, heldAs, isFp4, isInteger, isUnsigned, neverWraps, unsigned } from "./types.ts";

function convert(e: Emitter, definition: AnyOp, datum: Datum, type: Type): Datum {
  return lanewise(e, [datum], type, (source) =>
    elementTypeOf(source.type) === heldAs(type)
      ? source
      : e.emit(definition, { source, result: withElementType(source.type, heldAs(type)) }),
  );
}

/** Its exponent and fraction line up with the top of an f16 whose bias is larger by 14, subnormals included. */
function fromFp4(e: Emitter, datum: Datum): Datum {
  const word = cast(e, reinterpret(e, datum, unsigned(4)), unsigned(16));
  const field = (mask: number, shift: number): Datum =>
    bits(e, "shl", bits(e, "and", word, constantOf(mask, word.type)), constantOf(shift, word.type));
  return binary(
    e,
    "mul",
    reinterpret(e, bits(e, "or", field(7, 9), field(8, 12)), f16),
    constantOf(2 ** 14, f16),
  );
}

/** Midway between neighbouring fp4 numbers. A tie goes to the even code. */
const FP4_MIDPOINTS = [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5];

function toFp4(e: Emitter, datum: Datum, type: Type): Datum {
  const single = cast(e, datum, f32);
  const size = floatOp(e, math.AbsFOp, [single]);
  const magnitude = FP4_MIDPOINTS.reduceRight(
    (above, midpoint, code) =>
      select(
        e,
        compare(e, code % 2 ? "lt" : "le", size, constantOf(midpoint, f32)),
        constantOf(code, i8),
        above,
      ),
    constantOf(7, i8),
  );
  const isNegative = all(e, [
    compare(e, "lt", reinterpret(e, single, i32), constantOf(0, i32)),
    compare(e, "eq", size, size),
  ]);
  const code = binary(e, "add", magnitude, select(e, isNegative, constantOf(8, i8), constantOf(0, i8)));
  return reinterpret(e, cast(e, code, unsigned(4)), type);
}

/** A scale is rounded up to a power of two, so that nothing overflows when it is divided by it. */
function toScale(e: Emitter, datum: Datum): Datum {
  const size = floatOp(e, math.AbsFOp, [cast(e, datum, f32)]);
  const word = (value: number): Datum => constantOf(value, unsigned(32));
  const exponent = bits(
    e,
    "shr",
    binary(e, "add", reinterpret(e, size, unsigned(32)), word(2 ** 23 - 1)),
    word(23),
  );
  const code = select(e, compare(e, "eq", size, size), binary(e, "min", exponent, word(254)), word(255));
  return reinterpret(e, cast(e, code, unsigned(8)), f8E8M0FNU);
}

function betweenFloats(e: Emitter, datum: Datum, type: Type): Datum {
  if (type === f8E8M0FNU) return toScale(e, datum);
  const [from, to] = [datum.type, type].map((side) => bitWidth(heldAs(side)));
  if (from === to && heldAs(datum.type) !== heldAs(type)) return cast(e, cast(e, datum, f32), type);
  return convert(e, from < to ? arith.ExtFOp : arith.TruncFOp, datum, type);
}

export function cast(e: Emitter, datum: Datum, type: Type): Datum {
  const from = datum.type;
  if (from === type) return datum;
  if (isFp4(from)) return cast(e, fromFp4(e, datum), type);
  if (isFp4(type)) return toFp4(e, datum, type);
  if (type === i1) return compare(e, "ne", datum, constantOf(0, from));
  if (from === i1) return select(e, datum, constantOf(1, type), constantOf(0, type));
  if (!isInteger(type) && !FloatType.is(type)) e.refuse(`a cast to ${type} has no counterpart in tile-opt`);
  if (datum.form && isInteger(type)) {
    const widens = neverWraps(from) && neverWraps(type) && bitWidth(type) > bitWidth(from);
    return integerDatum(widens ? datum.form : wrapped(e, datum.form, type), type);
  }
  const exact = datum.form?.number ?? datum.constant;
  if (
    exact !== undefined &&
    FloatType.is(type) &&
    type.width > 8 &&
    [0, 1, Infinity].includes(Math.abs(exact))
  )
    return constantOf(exact, type);
  if (datum.form && type === f8E8M0FNU) return toScale(e, datum);
  if (datum.form) return convert(e, isUnsigned(from) ? arith.UIToFPOp : arith.SIToFPOp, datum, type);
  if (FloatType.is(type)) return betweenFloats(e, datum, type);
  // CUDA converts to 32 bits, and then drops the upper ones.
  if (bitWidth(type) < 32) return cast(e, cast(e, datum, isUnsigned(type) ? unsigned(32) : i32), type);
  return convert(e, isUnsigned(type) ? arith.FPToUIOp : arith.FPToSIOp, datum, type);
}

/** The same bits as a type of the same width. */
export function reinterpret(e: Emitter, datum: Datum, type: Type): Datum {
  const from = datum.type;
  if (from === type) return datum;
  if (bitsInMemory(from) !== bitsInMemory(type))
    e.refuse(`${from} cannot be reinterpreted as ${type}, whose width differs`);
  if (isFp4(from)) return cast(e, datumOf(e.held(datum), datum.axes, unsigned(4)), type);
  if (isFp4(type))
    return lanewise(e, [integerDatum(wrapped(e, formOf(e, datum), unsigned(4)), i8)], type, (value) => value);
  if (from === i1 || type === i1 || (isInteger(from) && isInteger(type))) return cast(e, datum, type);
  return convert(e, arith.BitcastOp, datum, type);
}
