import { AccumulatorType } from "../../../dialects/nvgpu/accumulator.ts";
import { WgmmaWaitOp } from "../../../dialects/nvgpu/ops/mmas.ts";
import { encodedLayout, SharedType } from "../../../dialects/tile/index.ts";
import { sharedLayoutOf } from "../../../dialects/tile/shared-layout.ts";
import { bufferInfo } from "../../../interfaces/buffers.ts";
import { blocksOf, counted, type Operation, TensorType, type Type, walk } from "../../../ir/index.ts";
import type { Value } from "../../../ir/operation.ts";
import { Terminator } from "../../../ir/traits.ts";
import { UseIndex } from "../../../ir/use-index.ts";
import type { RegisterInput, RegisterLayout } from "../../../layout/index.ts";
import type { InferredLayout } from "./protocol.ts";

/** How many of an input's values lie along each axis, such as `8x4`. */
function spread(layout: RegisterLayout, input: RegisterInput): string {
  const along = (axis: number): number =>
    layout.digits[input].reduce((count, digit) => (digit.axis === axis ? count * digit.size : count), 1);
  const counts = Array.from({ length: layout.rank }, (_, axis) => along(axis));
  const copies = layout.size(input) / counts.reduce((a, b) => a * b, 1);
  return `${counts.join("x") || 1}${copies > 1 ? ` (in ${copies} copies)` : ""}`;
}

function summaryOf(type: Type): string | undefined {
  const layout = TensorType.is(type) && encodedLayout(type);
  if (layout) {
    const each = counted(layout.size("register"), "element");
    return `in registers, ${each} for each thread. Lanes lie ${spread(layout, "lane")}, and warps ${spread(layout, "warp")}.`;
  }
  if (!SharedType.is(type) || !type.layout)
    return bufferInfo(type)?.space === "tmem" ? "in tensor memory." : undefined;
  const { slabBytes } = sharedLayoutOf(type);
  const order =
    slabBytes > 16 ? `with a ${slabBytes}-byte swizzle` : slabBytes ? "in columns of 16 bytes" : "row-major";
  return `in shared memory, ${order}.`;
}

/** An accumulator in flight lies as the tensor does that its wait gives. */
function landed(accumulator: Value, uses: UseIndex): Value | undefined {
  const reached = new Set([accumulator]);
  for (const value of reached) {
    for (const user of uses.users(value)) {
      const owner = user.hasTrait(Terminator) ? (uses.parent(user) ?? user) : user;
      if (WgmmaWaitOp.is(user)) return user.results[user.operands.indexOf(value)];
      for (const next of valuesOf(owner)) if (next.type === accumulator.type) reached.add(next);
    }
  }
  return undefined;
}

function valuesOf(op: Operation): Value[] {
  return [...op.results, ...blocksOf(op).flatMap((block) => block.arguments)];
}

export function inferredLayouts(module: Operation): InferredLayout[] {
  const uses = UseIndex.of(module);
  const layouts: InferredLayout[] = [];
  walk(module, (op) => {
    // An MMA into tensor memory has its accumulator as an operand, and no result.
    const inTensorMemory = op.operands.filter(({ type }) => bufferInfo(type)?.space === "tmem");
    for (const value of [...valuesOf(op), ...(op.results.length === 0 ? inTensorMemory : [])]) {
      const { type } = (AccumulatorType.is(value.type) && landed(value, uses)) || value;
      const summary = summaryOf(type);
      const contents = TensorType.is(type) ? type : bufferInfo(type);
      if (!summary || !contents) continue;
      const { shape, element } = contents;
      layouts.push({
        location: op.location,
        name: value.name,
        shape,
        element: element.text,
        type: type.text,
        summary,
      });
    }
  });
  return layouts;
}
