import { bitWidth, defineType, f16, shapeText, type Type, type TypeOf } from "../../ir/index.ts";
import { defineBufferType, isStorable, SCALE_BLOCK } from "../tile/index.ts";

const FOLDED_COLUMNS = 128;

export function canFold({ shape, element }: { shape: readonly number[]; element: Type }): boolean {
  const [rows, columns] = shape.slice(-2);
  return rows === 64 && columns % FOLDED_COLUMNS === 0 && bitWidth(element) === 32;
}

export const TmemBufferType = defineType<{
  shape: readonly number[];
  element: Type;
  scales: boolean;
  folded?: boolean;
  unpacked?: boolean;
}>({
  name: "tmem.buffer",
  summary:
    "A mutable buffer in tensor memory. Narrow types are packed. A `scales` buffer has the arrangement " +
    "that block-scaled MMAs read. A `folded` one has 64 rows, and keeps its right half in the lanes that those leave empty. " +
    "An `unpacked` one gives each f16 the low half of a cell, as an accumulator needs.",
  parse(parser) {
    parser.expect("<");
    const shape = parser.shape();
    const element = parser.type();
    const isArranged = parser.accept(",");
    const folded = isArranged && parser.accept("folded");
    const unpacked = isArranged && !folded && parser.accept("unpacked");
    const scales = isArranged && !folded && !unpacked;
    if (scales) parser.expect("scales");
    parser.expect(">");
    return { shape, element, scales, folded, unpacked };
  },
  print: ({ shape, element, scales, folded, unpacked }) =>
    `<${shapeText(shape)}${element}${scales ? ", scales" : folded ? ", folded" : unpacked ? ", unpacked" : ""}>`,
  verify({ shape, element, scales, folded, unpacked }) {
    const got = `but got ${shapeText(shape)}${element}`;
    if (shape.length < 2 || shape.some((extent) => extent < 1)) {
      return `a TMEM buffer needs two or more static, positive extents, ${got}`;
    }
    if (!isStorable(element) || bitWidth(element) > 32)
      return `TMEM holds elements of 8, 16 or 32 bits, ${got}`;
    const [rows, columns] = shape.slice(-2);
    if (rows % 64 !== 0) return `a TMEM buffer's rows must be a multiple of 64, ${got}`;
    if (
      scales &&
      (bitWidth(element) !== 8 || rows % SCALE_BLOCK.rows !== 0 || columns % SCALE_BLOCK.columns !== 0)
    ) {
      return `scales are bytes in whole blocks of ${SCALE_BLOCK.rows}x${SCALE_BLOCK.columns}, ${got}`;
    }
    if (unpacked && element !== f16) return `an unpacked buffer holds f16, ${got}`;
    return folded && !canFold({ shape, element })
      ? `a folded buffer has 64 rows, and a multiple of ${FOLDED_COLUMNS} columns of 32 bits, ${got}`
      : undefined;
  },
});
export type TmemBufferType = TypeOf<typeof TmemBufferType>;
defineBufferType(TmemBufferType, "tmem");

export function tmemType(shape: readonly number[], element: Type, scales = false): TmemBufferType {
  return TmemBufferType.get({ shape, element, scales });
}
