/** Combining lanes along an axis. */
import { i1, type Type, tensorType } from "tile-opt";
import { arith, tile } from "tile-opt/dialects";
import { type Axis, extentsOf, unionOf } from "./affine.ts";
import { binary, bits, constantOf, datumOf, floatOp } from "./arithmetic.ts";
import { cast } from "./casts.ts";
import { commonAxes, type Datum, type Emitter, typeOn } from "./emitter.ts";
import { heldAs, isInteger, isUnsigned, rangeOfType } from "./types.ts";

export type Combiner = "add" | "mul" | "max" | "min" | "and" | "or" | "xor" | "max_nan" | "min_nan";

export function combine(e: Emitter, kind: Combiner, a: Datum, b: Datum): Datum {
  if (kind === "and" || kind === "or" || kind === "xor") return bits(e, kind, a, b);
  if (kind !== "max_nan" && kind !== "min_nan") return binary(e, kind, a, b);
  if (a.form) return binary(e, kind === "max_nan" ? "max" : "min", a, b);
  return floatOp(e, kind === "max_nan" ? arith.MaximumFOp : arith.MinimumFOp, [a, b]);
}

export function identityOf(e: Emitter, kind: Combiner, type: Type): Datum {
  const { min, max } = isInteger(type)
    ? rangeOfType(type)
    : type === i1
      ? { min: 0, max: 1 }
      : { min: -Infinity, max: Infinity };
  if (kind === "and") return cast(e, constantOf(isUnsigned(type) || type === i1 ? max : -1, type), type);
  return constantOf(
    kind.startsWith("max") ? min : kind.startsWith("min") ? max : kind === "mul" ? 1 : 0,
    type,
  );
}

/** The tile ops read integers as signed. */
function builtInKind(kind: Combiner, type: Type): "add" | "max" | "min" | undefined {
  if (type === i1) return kind === "and" || kind === "min" ? "min" : kind === "xor" ? undefined : "max";
  return kind === "add" || ((kind === "max" || kind === "min") && !isUnsigned(type)) ? kind : undefined;
}

function combinerBlock(e: Emitter, kind: Combiner, type: Type): ReturnType<Emitter["block"]> {
  return e.block([heldAs(type), heldAs(type)], ([a, b]) => {
    e.create(tile.YieldOp, {
      values: [e.held(combine(e, kind, datumOf(a, [], type), datumOf(b, [], type)))],
    });
  });
}

const axesWith = (datum: Datum, axis: Axis): readonly Axis[] =>
  datum.axes.includes(axis) ? commonAxes([datum]) : unionOf(datum.axes, [axis]);

function reduceOne(e: Emitter, kind: Combiner, datum: Datum, axis: Axis): Datum {
  const { type } = datum;
  if (!datum.axes.includes(axis) && !["add", "mul", "xor"].includes(kind)) return datum;
  const axes = axesWith(datum, axis);
  const [source, dim, rest] = [
    e.held(datum, axes),
    axes.indexOf(axis),
    axes.filter((other) => other !== axis),
  ];
  const builtIn = builtInKind(kind, type);
  if (builtIn) {
    const definition = rest.length === 0 ? tile.ReduceAllOp : tile.ReduceOp;
    return datumOf(
      e.emit(definition, { kind: builtIn, source, dim, result: typeOn(rest, heldAs(type)) }),
      rest,
      type,
    );
  }
  const lead = rest.length === 0 ? [1] : [];
  const reduced = e.emit(tile.CustomReduceOp, {
    sources: [e.reshape(source, [...lead, ...extentsOf(axes)])],
    dim: dim + lead.length,
    results: [tensorType([...lead, ...extentsOf(rest)], heldAs(type))],
    body: combinerBlock(e, kind, type),
  });
  return datumOf(e.reshape(reduced, extentsOf(rest)), rest, type);
}

export function reduce(e: Emitter, kind: Combiner, datum: Datum, axes: readonly Axis[]): Datum {
  return axes.reduceRight((partial, axis) => reduceOne(e, kind, partial, axis), datum);
}

export function scan(e: Emitter, kind: Combiner, datum: Datum, axis: Axis, reverse: boolean): Datum {
  const [axes, builtIn] = [axesWith(datum, axis), builtInKind(kind, datum.type)];
  const [source, dim] = [e.held(datum, axes), axes.indexOf(axis)];
  const scanned = builtIn
    ? e.emit(tile.ScanOp, { kind: builtIn, source, dim, reverse })
    : e.emit(tile.CustomScanOp, {
        sources: [source],
        dim,
        reverse,
        results: [source.type],
        body: combinerBlock(e, kind, datum.type),
      });
  return datumOf(scanned, axes, datum.type);
}

/** Whether a condition holds in any lane. */
export const anywhere = (e: Emitter, condition: Datum): Datum =>
  reduce(e, "or", condition, commonAxes([condition]));
