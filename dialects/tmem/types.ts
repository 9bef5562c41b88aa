import { bitWidth, defineType, shapeText, type Type, type TypeOf } from "../../ir/index.ts";
import { defineBufferType, isStorable, SCALE_BLOCK } from "../tile/index.ts";

export const TmemBufferType = defineType<{ shape: readonly number[]; element: Type; scales: boolean }>({
  name: "tmem.buffer",
  summary:
    "A mutable buffer in tensor memory. Narrow types are packed. A `scales` buffer has the arrangement " +
    "that block-scaled MMAs read.",
  parse(parser) {
    parser.expect("<");
    const shape = parser.shape();
    const element = parser.type();
    const scales = parser.accept(",");
    if (scales) parser.expect("scales");
    parser.expect(">");
    return { shape, element, scales };
  },
  print: ({ shape, element, scales }) => `<${shapeText(shape)}${element}${scales ? ", scales" : ""}>`,
  verify({ shape, element, scales }) {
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
    return undefined;
  },
});
export type TmemBufferType = TypeOf<typeof TmemBufferType>;
defineBufferType(TmemBufferType, "tmem");

export function tmemType(shape: readonly number[], element: Type, scales = false): TmemBufferType {
  return TmemBufferType.get({ shape, element, scales });
}
