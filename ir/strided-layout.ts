import { type AttributeOf, attributeFamily } from "./interned.ts";

/** An extent, stride or offset known only at run time, written `?`. It is negative. */
export const DYNAMIC = Number.MIN_SAFE_INTEGER;

export function extentText(extent: number): string {
  return extent === DYNAMIC ? "?" : String(extent);
}

export const StridedLayoutAttr = attributeFamily<{ strides: readonly number[]; offset: number }>(
  "strided",
  "a strided layout",
  ({ strides, offset }) =>
    `strided<[${strides.map(extentText).join(", ")}]${offset === 0 ? "" : `, offset: ${extentText(offset)}`}>`,
);
export type StridedLayoutAttr = AttributeOf<typeof StridedLayoutAttr>;
