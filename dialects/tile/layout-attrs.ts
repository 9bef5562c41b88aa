/** The attributes through which a tensor or a shared buffer carries its layout. */
import {
  type Attribute,
  defineAttribute,
  type Parser,
  TensorType,
  type Type,
  tensorType,
} from "../../ir/index.ts";
import {
  along,
  type Digit,
  LANES,
  LINE_BYTES,
  REPLICATED,
  type RegisterInput,
  type RegisterLayout,
  registerLayout,
  replicated,
  type SlabBytes,
  slabWidths,
} from "../../layout/index.ts";

const INPUTS: readonly RegisterInput[] = ["register", "lane", "warp"];

function parseDigit(parser: Parser): Digit {
  const location = parser.location();
  const numbers = parser.list("(", ")", () => parser.integer());
  const [size, axis, stride] = numbers;
  if (size < 1) parser.fail(`a digit's size must be at least 1, got ${size}`, location);
  if (numbers.length === 1) return replicated(size);
  if (numbers.length === 3 && axis >= 0) return along(axis, size, stride);
  return parser.fail(
    "a digit is (size, axis, stride), or (size) where all its values hold the same elements",
    location,
  );
}

function digitText({ size, axis, stride }: Digit): string {
  return axis === REPLICATED ? `(${size})` : `(${size}, ${axis}, ${stride})`;
}

const MAX_RANK = 64;

export const RegisterLayoutAttr = defineAttribute<{ layout: RegisterLayout }>({
  name: "tile.layout",
  alias: "layout",
  summary:
    "Which element of a tensor each register, lane and warp holds, as lists of (size, axis, stride) digits.",
  parse(parser) {
    for (const token of ["<", "rank", "="]) parser.expect(token);
    const rank = parser.integer();
    if (rank < 0 || rank > MAX_RANK)
      parser.fail(`a layout's rank must be from 0 to ${MAX_RANK}, got ${rank}`);
    const [register, lane, warp] = INPUTS.map((input) => {
      for (const token of [",", input, "="]) parser.expect(token);
      return parser.list("[", "]", () => parseDigit(parser));
    });
    parser.expect(">");
    return { layout: registerLayout(rank, { register, lane, warp }) };
  },
  print: ({ layout }) =>
    `<rank = ${layout.rank}, ${INPUTS.map((input) => `${input} = [${layout.digits[input].map(digitText).join(", ")}]`).join(", ")}>`,
  verify({ layout }) {
    if (layout.size("lane") !== LANES) return `a layout must have ${LANES} lanes, got ${layout.size("lane")}`;
    if (layout.digits.register.some(({ axis }) => axis === REPLICATED))
      return "a layout's registers must hold different elements";
    return layout.flaw && `invalid layout: ${layout.flaw}`;
  },
});

export const SharedLayoutAttr = defineAttribute<{ slabBytes: SlabBytes; wideChunks?: true }>({
  name: "tile.shared_layout",
  summary:
    "The width in bytes of a shared buffer's column slabs: 128, 64 or 32 (swizzled), 16, or 0 for row-major order. " +
    "With `wide`, slabs of 128 are swizzled in chunks of 32 bytes, not 16.",
  parse(parser) {
    for (const token of ["<", "slab", "="]) parser.expect(token);
    const location = parser.location();
    const width = parser.integer();
    const slabBytes =
      slabWidths.find((known) => known === width) ??
      parser.fail(`slab must be one of ${slabWidths.join(", ")}, got ${width}`, location);
    const wideChunks = (slabBytes === LINE_BYTES && parser.accept(",")) || undefined;
    if (wideChunks) parser.expect("wide");
    parser.expect(">");
    return { slabBytes, wideChunks };
  },
  print: ({ slabBytes, wideChunks }) => `<slab = ${slabBytes}${wideChunks ? ", wide" : ""}>`,
});

export const layoutAttributes = [RegisterLayoutAttr, SharedLayoutAttr];

const attributes = new WeakMap<RegisterLayout, Attribute>();

export function withLayout(type: TensorType, layout: RegisterLayout): TensorType {
  const attribute = attributes.get(layout) ?? RegisterLayoutAttr.get({ layout });
  attributes.set(layout, attribute);
  return tensorType(type.shape, type.element, attribute);
}

/** The layout that the user or inference gave a tensor, if any. */
export function encodedLayout({ encoding }: TensorType): RegisterLayout | undefined {
  return RegisterLayoutAttr.is(encoding) ? encoding.layout : undefined;
}

/** The layout of a tensor that inference has seen. */
export function layoutOf(type: Type): RegisterLayout {
  const layout = TensorType.is(type) ? encodedLayout(type) : undefined;
  if (!layout) throw new Error(`${type} has no layout`);
  return layout;
}
