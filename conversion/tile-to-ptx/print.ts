/** `tile.print`: one line for the text and its scalars, then one for each element of each tensor. */

import * as ptx from "../../dialects/ptx/index.ts";
import { PrintOp, printedText } from "../../dialects/tile/index.ts";
import { layoutOf } from "../../dialects/tile/layout-attrs.ts";
import { bitWidth, FloatType, f64, hasType, i1, i32, i64, TensorType, type Value } from "../../ir/index.ts";
import { registerOffsets } from "../../layout/index.ts";
import { convertFloat, guardOf } from "../thread/access/moves.ts";
import { type ThreadBuilder, threadPattern } from "../thread/index.ts";

/** The device's `printf` ignores any more. */
const MOST_PRINTF_VALUES = 32;

function formatted(t: ThreadBuilder, value: Value): { format: string; value: Value } {
  if (FloatType.is(value.type)) return { format: "%.9g", value: convertFloat(t, value, f64) };
  if (value.type === i1) return { format: "%d", value: t.select(value, t.constant(1), t.constant(0)) };
  return bitWidth(value.type) > 32
    ? { format: "%lld", value: t.cast(value, i64) }
    : { format: "%d", value: t.cast(value, i32) };
}

export const lowerPrint = threadPattern(PrintOp, ({ text, values }, t) => {
  const label = printedText(text).replaceAll("%", "%%");
  const tensors = values.filter((value) => hasType(value, TensorType));
  const scalars = values.filter((value) => !hasType(value, TensorType)).map((value) => formatted(t, value));
  if (scalars.length > 0 || tensors.length === 0) {
    for (let start = 0; start === 0 || start < scalars.length; start += MOST_PRINTF_VALUES) {
      const part = scalars.slice(start, start + MOST_PRINTF_VALUES);
      const end = start + MOST_PRINTF_VALUES < scalars.length ? "" : "\n";
      t.create(ptx.PrintfOp, {
        text: [start === 0 ? label : "", ...part.map(({ format }) => format)].join(" ") + end,
        values: part.map(({ value }) => value),
        guard: t.perThread ? undefined : t.leader(),
      });
    }
  }
  for (const tensor of tensors) {
    const layout = layoutOf(tensor.type);
    const [origin, registers, owned] = [t.origin(layout), t.registers(tensor), t.ownedRegisters(tensor.type)];
    for (const [register, offset] of registerOffsets(layout).entries()) {
      const at = origin.map((start, axis) => start.plus(offset[axis]));
      const shown = owned[register];
      if (!shown) continue;
      const { format, value } = formatted(t, registers[register]);
      t.create(ptx.PrintfOp, {
        text: `${label} [${at.map(() => "%d").join(", ")}] ${format}\n`,
        values: [...at.map((coordinate) => t.i32(coordinate)), value],
        guard: guardOf(shown),
      });
    }
  }
});
