import { encodedLayout, SharedType } from "../../../dialects/tile/index.ts";
import { sharedLayoutOf } from "../../../dialects/tile/shared-layout.ts";
import { type Operation, TensorType, type Type, walk } from "../../../ir/index.ts";
import type { LayoutPicture, LayoutUse } from "./data.ts";

function pictureOf(type: Type): LayoutPicture | undefined {
  if (SharedType.is(type) && type.layout) {
    const { shape, elementBytes, slabBytes, wideChunks } = sharedLayoutOf(type);
    return { kind: "shared", type: type.text, shape, elementBytes, slabBytes, wideChunks };
  }
  if (!TensorType.is(type)) return undefined;
  const layout = encodedLayout(type);
  return layout && { kind: "registers", type: type.text, shape: type.shape, digits: layout.digits };
}

/** Stages share the picture of a type that they have in common. */
export class LayoutGallery {
  readonly pictures: LayoutPicture[] = [];
  readonly #positions = new Map<Type, number | undefined>();

  #positionOf(type: Type): number | undefined {
    if (!this.#positions.has(type)) {
      const picture = pictureOf(type);
      this.#positions.set(type, picture && this.pictures.push(picture) - 1);
    }
    return this.#positions.get(type);
  }

  /** The layouts that this module's ops give. */
  usesIn(module: Operation): LayoutUse[] {
    const names = new Map<number, Set<string>>();
    walk(module, ({ results }) => {
      for (const { type, name } of results) {
        const picture = this.#positionOf(type);
        if (picture === undefined) continue;
        const known = names.get(picture) ?? new Set<string>();
        names.set(picture, name ? known.add(`%${name}`) : known);
      }
    });
    return [...names].map(([picture, values]) => ({ picture, values: [...values] }));
  }
}
