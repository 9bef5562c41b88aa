/** The host's side of a kernel: what it must learn about each tensor, and the launch itself. */
import { InfersRanges } from "../../interfaces/integer-ranges.ts";
import {
  attr,
  bitWidth,
  DYNAMIC,
  defineDialect,
  defineOp,
  exactly,
  i64,
  index,
  MemRefType,
  Pure,
  ScalarType,
  sameTypes,
  stridesOf,
  type Type,
  typesOf,
  type Value,
  type VerifyContext,
  variadic,
} from "../../ir/index.ts";
import { isPowerOfTwo } from "../../numerics/index.ts";
import { integerRange } from "../../numerics/ranges.ts";
import { limits } from "../../targets/index.ts";

/** On a function whose grids have become launches. */
export const hostAttribute = "launch.host";
/** On a memref argument that nothing writes. */
export const readOnlyAttribute = "launch.read_only";

export const tensorMapAlignment = 16;

function verifyAxis(buffer: Value<MemRefType>, axis: number, context: VerifyContext): void {
  if (axis < 0 || axis >= buffer.type.shape.length)
    context.error(`names axis ${axis}, which ${buffer.type} lacks`);
}

export const LaunchAddressOp = defineOp({
  name: "launch.address",
  summary: "The device address of a tensor's first element.",
  description:
    "The code that uses it relies on the address and the outer strides being multiples of `align` bytes, " +
    "which launchers check.",
  operands: { buffer: MemRefType },
  attributes: { align: attr.int },
  results: { result: exactly(i64) },
  traits: [Pure],
  format: "$buffer `align` `(` $align `)` attr-dict `:` type($result)",
  inferResults: () => ({ result: i64 }),
  verify({ align }, context) {
    if (!isPowerOfTwo(align)) context.error(`align(${align}) is not a power of two`);
  },
});

function defineAxisQuery(name: string, summary: string) {
  return defineOp({
    name,
    summary,
    operands: { buffer: MemRefType },
    attributes: { axis: attr.int },
    results: { result: exactly(index) },
    traits: [Pure],
    format: "$buffer `` `[` $axis `]` attr-dict `:` type($result)",
    inferResults: () => ({ result: index }),
    verify: ({ buffer, axis }, context) => verifyAxis(buffer, axis, context),
  });
}

export const LaunchExtentOp = defineAxisQuery("launch.extent", "The extent of one axis of a tensor.");
export const LaunchStrideOp = defineAxisQuery(
  "launch.stride",
  "The stride of one axis of a tensor, in elements. It is never negative.",
);

InfersRanges.attach(
  LaunchExtentOp,
  ({ result }) =>
    (ranges) =>
      ranges.set(result, integerRange(0, limits.maxDimension)),
);
InfersRanges.attach(
  LaunchStrideOp,
  ({ result }) =>
    (ranges) =>
      ranges.set(result, integerRange(0, 2 ** 48)),
);

export const LaunchTensorMapOp = defineOp({
  name: "launch.tensor_map",
  summary: "A TMA descriptor for a tensor. In a kernel, the result is the descriptor's generic address.",
  description:
    "`axes` and `box` list the described axes outermost first; any other axis is fixed at index 0. " +
    "`swizzle` is in bytes, and 0 for none; `wide` has it move chunks of 32 bytes. `store` marks a map that is written through.",
  operands: { buffer: MemRefType },
  attributes: { axes: attr.ints, box: attr.ints, swizzle: attr.int, wide: attr.flag, store: attr.flag },
  results: { result: exactly(i64) },
  traits: [Pure],
  format:
    "$buffer `axes` $axes `box` $box `swizzle` `(` $swizzle `)` $wide $store attr-dict `:` type($result)",
  inferResults: () => ({ result: i64 }),
  verify({ buffer, axes, box, swizzle, wide }, context) {
    if (wide && swizzle !== 128)
      context.error(`can be wide only with swizzle(128), but has swizzle(${swizzle})`);
    if (axes.length < 1 || axes.length > limits.tensorMapRank || box.length !== axes.length) {
      context.error(
        `needs 1 to ${limits.tensorMapRank} axes and as many box extents, but has ${axes.length} and ${box.length}`,
      );
    }
    for (const axis of axes) verifyAxis(buffer, axis, context);
    if (box.some((extent) => extent < 1 || extent > limits.tensorMapBoxExtent)) {
      context.error(`box [${box.join(", ")}] has an extent outside 1 to ${limits.tensorMapBoxExtent}`);
    }
    const inner = axes[axes.length - 1];
    const stride = stridesOf(buffer.type)?.strides[inner] ?? DYNAMIC;
    if (stride !== 1) context.error(`needs stride 1 on its last axis, ${inner} of ${buffer.type}`);
    if (![0, 32, 64, 128].includes(swizzle)) context.error(`swizzle(${swizzle}) is not 0, 32, 64 or 128`);
    if (!ScalarType.is(buffer.type.element))
      context.error(`cannot describe elements of type ${buffer.type.element}`);
    const rowBytes = (box[box.length - 1] * bitWidth(buffer.type.element)) / 8;
    if (rowBytes % tensorMapAlignment !== 0 || (swizzle > 0 && rowBytes > swizzle)) {
      context.error(`has box rows of ${rowBytes} bytes; they must be a multiple of 16 and fit the swizzle`);
    }
  },
});

export const LaunchClearOp = defineOp({
  name: "launch.clear",
  summary: "In a function's host part, sets a row-major tensor to zero, in order with the grids.",
  operands: { buffer: MemRefType },
  format: "$buffer attr-dict",
  effects: ({ buffer }) => [{ kind: "write", value: buffer }],
  verify({ buffer }, context) {
    if (buffer.type.layout) context.error(`needs a row-major tensor, but has ${buffer.type}`);
    if (context.ancestors.some((op) => op.name === "tile.grid")) context.error("must be outside any grid");
  },
});

export const LaunchKernelOp = defineOp({
  name: "launch.kernel",
  summary: "Runs a kernel function on a row of blocks, or does nothing if there are none.",
  description:
    "A `dependent` launch may start before the kernel ahead of it in the stream has ended, so its kernel must " +
    "run `ptx.griddepcontrol action(wait)` before it touches global memory. A `cooperative` one has all its blocks resident at once, or fails.",
  operands: { blocks: exactly(index), parameters: variadic(ScalarType) },
  attributes: {
    kernel: attr.symbol,
    shared_bytes: attr.int.default(0),
    dependent: attr.flag,
    cooperative: attr.flag,
  },
  format:
    "$kernel `` `(` $parameters `)` `blocks` `(` $blocks `)` (`shared_bytes` `(` $shared_bytes^ `)`)? $dependent $cooperative attr-dict",
  verify({ kernel, parameters }, context) {
    const entry = context.lookupSymbol(kernel)?.regions[0]?.blocks[0];
    if (!entry) return context.error(`refers to @${kernel}, which is not a function with a body`);
    const inputs = typesOf(entry.arguments);
    // The host keeps its index values when a kernel's become i64.
    const widened = (types: readonly Type[]): Type[] => types.map((each) => (each === index ? i64 : each));
    if (!sameTypes(widened(inputs), widened(typesOf(parameters)))) {
      context.error(
        `passes (${typesOf(parameters).join(", ")}) to @${kernel}, which takes (${inputs.join(", ")})`,
      );
    }
  },
});

export const launchDialect = defineDialect({
  name: "launch",
  summary: "What the host hands to kernels, and their launches.",
  operations: [
    LaunchAddressOp,
    LaunchExtentOp,
    LaunchStrideOp,
    LaunchTensorMapOp,
    LaunchClearOp,
    LaunchKernelOp,
  ],
});
