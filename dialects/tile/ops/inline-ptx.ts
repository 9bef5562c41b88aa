/** PTX of the user's own, on each element. */

import {
  anyOf,
  attr,
  bitWidth,
  defineOp,
  Elementwise,
  elementTypeOf,
  Pure,
  ScalarType,
  variadic,
} from "../../../ir/index.ts";
import { placeholderFault } from "../../ptx/ops/inline.ts";
import { TileType } from "../types.ts";

const ScalarOrTile = anyOf(TileType, ScalarType);

export const InlinePtxOp = defineOp({
  name: "tile.inline_ptx",
  summary: "Runs PTX text on each element. `$0` and up are the results, and then come the inputs.",
  description:
    "The text must only compute its results. With `pack(n)`, each register holds n elements, the first lowest. A value " +
    "of up to 16 bits is in a .b16 register, and an i1 in a predicate. The interpreter cannot run it.",
  operands: { inputs: variadic(ScalarOrTile) },
  attributes: { text: attr.string, pack: attr.int.default(1) },
  results: { outputs: variadic(ScalarOrTile) },
  traits: [Pure, Elementwise],
  format: "$text `(` $inputs `)` (`pack` `(` $pack^ `)`)? attr-dict `:` type($outputs)",
  verify({ text, inputs, outputs, pack }, context) {
    if (inputs.length === 0 || outputs.length === 0) context.error("needs an input and a result");
    const fault = placeholderFault(text, inputs.length + outputs.length);
    if (fault) context.error(fault);
    for (const element of [...inputs, ...outputs].map(({ type }) => elementTypeOf(type))) {
      const bits = bitWidth(element);
      if (pack !== 1 && (bits < 4 || ![8, 16, 32, 64].includes(pack * bits)))
        context.error(`cannot pack ${pack} elements of ${element} into a register of up to 64 bits`);
    }
  },
});
