import type { MmaTypes } from "../../dialects/nvgpu/mma-types.ts";
import { FIRST_POSITIONS, layoutOf, METADATA_SPAN } from "../../dialects/tile/index.ts";
import type { TensorType, Value } from "../../ir/index.ts";
import type { RegisterLayout } from "../../layout/index.ts";
import { metadataFragment, registerAt, registerOffsets } from "../../layout/index.ts";
import type { ThreadBuilder } from "../thread/index.ts";

/** Finds one instruction's part of a tensor among a thread's registers. */

/** The registers that hold `fragment` when it stands at `corner`. */
export function fragmentRegisters(
  t: ThreadBuilder,
  layout: RegisterLayout,
  fragment: readonly (readonly number[])[],
  corner: readonly number[],
): number[] {
  return fragment.map(
    ([row, column]) =>
      registerAt(layout, [corner[0] + row, corner[1] + column]) ??
      t.fail("an operand of this MMA is not laid out in the instruction's fragments"),
  );
}

/** For a fragment that is one word in each lane. */
export function fragmentWord(
  t: ThreadBuilder,
  tensor: Value,
  fragment: RegisterLayout,
  corner: readonly number[],
): Value {
  const registers = t.registers(tensor);
  return t.pack(
    fragmentRegisters(t, layoutOf(tensor.type), registerOffsets(fragment), corner).map(
      (register) => registers[register],
    ),
  );
}

/** Padding may hold anything, and the hardware takes only rising positions. */
function withValidPadding(t: ThreadBuilder, metadata: Value<TensorType>): Value {
  const layout = layoutOf(metadata.type);
  const [[start], [rows]] = [t.origin(layout), metadata.type.shape];
  if (layout.extents[0] === rows) return metadata;
  const offsets = registerOffsets(layout);
  const words = t.registers(metadata).map((word, register) => {
    const left = rows - offsets[register][0];
    const isRow = start.max < left || (left > 0 && t.less(start, left));
    return t.select(isRow, word, t.constant(FIRST_POSITIONS, word.type));
  });
  return t.tensor(words, metadata.type);
}

/** The metadata of the instruction that starts at a row and at a value of k. */
export function metadataAt(
  t: ThreadBuilder,
  metadata: Value<TensorType>,
  { inputBytes }: MmaTypes,
  [row, k]: readonly [number, number],
): { readonly metadata: Value; readonly selector: number } {
  const fragment = metadataFragment(inputBytes);
  const within = (k / METADATA_SPAN) % fragment.extents[1];
  return {
    metadata: fragmentWord(t, withValidPadding(t, metadata), fragment, [row, k / METADATA_SPAN - within]),
    selector: within / 2,
  };
}
