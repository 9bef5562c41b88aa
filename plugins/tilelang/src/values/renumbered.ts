import { type Axis, extentsOf } from "./affine.ts";
import { datumOf } from "./arithmetic.ts";
import type { Datum, Emitter } from "./emitter.ts";

/** The same threads' data under another way to number them. */
export function renumbered(c: Emitter, datum: Datum, from: readonly Axis[], to: readonly Axis[]): Datum {
  const rest = datum.axes.filter((axis) => !from.includes(axis));
  if (rest.length === datum.axes.length) return datum;
  const axes = [...to, ...rest];
  return datumOf(
    c.reshape(c.held(datum, [...from, ...rest]), extentsOf(axes)),
    axes,
    datum.type,
    datum.form?.range,
  );
}
