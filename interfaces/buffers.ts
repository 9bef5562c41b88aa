/** Which types are buffers, in which memory, and where a buffer lies once it is placed. */
import { defineInterface, MemRefType, type Type, type TypeConstraint } from "../ir/index.ts";

export type MemorySpace = "global" | "shared" | "tmem";

export interface BufferInfo {
  readonly space: MemorySpace;
  readonly shape: readonly number[];
  readonly element: Type;
}

type BufferConstraint = TypeConstraint<Type & Omit<BufferInfo, "space">>;

const bufferTypes: { readonly family: BufferConstraint; readonly space: MemorySpace }[] = [];

/** Lets regions name the buffers of a family of types. */
export function defineBufferType(family: BufferConstraint, space: MemorySpace): void {
  bufferTypes.push({ family, space });
}

defineBufferType(MemRefType, "global");

export function bufferInfo(type: Type): BufferInfo | undefined {
  for (let i = 0; i < bufferTypes.length; i++) {
    const { family, space } = bufferTypes[i];
    if (family.is(type)) return { space, shape: type.shape, element: type.element };
  }
  return undefined;
}

/** Bytes of shared memory, or columns of TMEM: from `begin` to just before `end`. */
export interface Extent {
  readonly begin: number;
  readonly end: number;
}

/** Where the buffer that an op defines lies, once it is placed. */
export const Placement = defineInterface<Extent | undefined>("Placement");
