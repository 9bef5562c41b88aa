/** The layout, size and alignment of a shared buffer. */
import type { Type } from "../../../ir/index.ts";
import { rankedSlabWidths, SharedLayout } from "../../../layout/index.ts";
import { SharedLayoutAttr } from "../layout-attrs.ts";
import { SharedType } from "../types.ts";
import { elementBytes } from "./layout-needs.ts";

const choices = new WeakMap<Type, readonly SharedLayout[]>();

/** The layouts that a buffer may still get, best first; only one once it is pinned or inferred. */
export function sharedLayoutChoices(type: Type): readonly SharedLayout[] {
  if (!SharedType.is(type)) throw new Error(`${type} is not a shared buffer`);
  let layouts = choices.get(type);
  if (!layouts) {
    const bytes = elementBytes(type.element);
    const widths =
      SharedLayoutAttr.is(type.layout) && type.shape.length > 1
        ? [type.layout.slabBytes]
        : rankedSlabWidths(type.shape, bytes);
    layouts = widths.map((width) => new SharedLayout(type.shape, bytes, width));
    choices.set(type, layouts);
  }
  return layouts;
}

export function sharedLayoutOf(type: Type): SharedLayout {
  return sharedLayoutChoices(type)[0];
}
