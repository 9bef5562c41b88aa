import { encodedLayout, SharedType } from "../../../dialects/tile/index.ts";
import { sharedLayoutOf } from "../../../dialects/tile/shared-layout.ts";
import { type Operation, TensorType, type Type, walk } from "../../../ir/index.ts";
import type { LayoutPicture } from "./data.ts";

function pictureOf(type: Type): LayoutPicture[] {
  if (SharedType.is(type) && type.layout) {
    const { shape, elementBytes, slabBytes } = sharedLayoutOf(type);
    return [{ kind: "shared", type: type.text, shape, elementBytes, slabBytes }];
  }
  if (!TensorType.is(type)) return [];
  const layout = encodedLayout(type);
  return layout ? [{ kind: "registers", type: type.text, shape: type.shape, digits: layout.digits }] : [];
}

/** One for each type with a layout that some op of the modules gives. */
export function layoutPictures(modules: Iterable<Operation>): LayoutPicture[] {
  const types = new Set<Type>();
  for (const module of modules) {
    walk(module, ({ results }) => {
      for (const { type } of results) types.add(type);
    });
  }
  return [...types].flatMap(pictureOf);
}
