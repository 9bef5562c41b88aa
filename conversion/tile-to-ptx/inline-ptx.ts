import { pieces } from "../../analysis/instructions/matrix-operand.ts";
import * as ptx from "../../dialects/ptx/index.ts";
import { InlinePtxOp, layoutOf } from "../../dialects/tile/index.ts";
import { bitWidth, elementTypeOf, integerType, TensorType } from "../../ir/index.ts";
import { threadPattern } from "../thread/patterns.ts";

/** `tile.inline_ptx`: one `ptx.asm` for each group of a thread's elements. */

export const lowerInlinePtx = threadPattern(InlinePtxOp, ({ text, inputs, outputs, pack }, t) => {
  const { type: first } = outputs[0];
  const count = TensorType.is(first) ? layoutOf(first).size("register") : 1;
  const elements = outputs.map(({ type }) => elementTypeOf(type));
  const sources = inputs.map((input) => (TensorType.is(input.type) ? t.registers(input) : [input]));
  const groups = pieces(count, pack).map(([start]) => {
    // A short group repeats its last element.
    const words = sources.map((all) =>
      t.pack(Array.from({ length: pack }, (_, i) => all[Math.min(start + i, all.length - 1)])),
    );
    const types = elements.map((element) => (pack === 1 ? element : integerType(pack * bitWidth(element))));
    return t.create(ptx.AsmOp, { text, inputs: words, outputs: types }).outputs;
  });
  return outputs.map(({ type }, position) => {
    const registers = groups
      .flatMap((words) => t.unpack(words[position], elements[position]))
      .slice(0, count);
    return TensorType.is(type) ? t.tensor(registers, type) : registers[0];
  });
});
