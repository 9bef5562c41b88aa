/** The layout, size and alignment of a shared buffer. */
import type { Type } from "../../ir/index.ts";
import { byteWidth } from "../../ir/index.ts";
import { LINE_BYTES, rankedSlabWidths, SharedLayout } from "../../layout/index.ts";
import { SharedLayoutAttr } from "./layout-attrs.ts";
import { SharedType } from "./types.ts";

const choices = new WeakMap<Type, readonly SharedLayout[]>();

/** The layouts that a buffer may still get, best first; only one once it is pinned or inferred. */
export function sharedLayoutChoices(type: Type): readonly SharedLayout[] {
  if (!SharedType.is(type)) throw new Error(`${type} is not a shared buffer`);
  let layouts = choices.get(type);
  if (!layouts) {
    const bytes = byteWidth(type.element);
    const { shape, layout: pinned } = type;
    if (SharedLayoutAttr.is(pinned) && shape.length > 1) {
      layouts = [new SharedLayout(shape, bytes, pinned.slabBytes, pinned.wideChunks)];
    } else {
      const wide = bytes === 4 && shape.length > 1 ? [new SharedLayout(shape, bytes, LINE_BYTES, true)] : [];
      layouts = [
        ...rankedSlabWidths(shape, bytes).map((width) => new SharedLayout(shape, bytes, width)),
        ...wide,
      ];
    }
    choices.set(type, layouts);
  }
  return layouts;
}

export function sharedLayoutOf(type: Type): SharedLayout {
  return sharedLayoutChoices(type)[0];
}
