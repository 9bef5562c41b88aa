/** The element types of matrix operands, and how their packed words become numbers. */
import {
  bf16,
  decodeTable,
  e2m1,
  e2m3,
  e3m2,
  e4m3,
  e5m2,
  type FloatFormat,
  f16,
  tf32,
} from "../../numerics/index.ts";

export interface ElementType {
  readonly name: ElementName;
  readonly bits: number;
  /** Null for an integer. */
  readonly format: FloatFormat | null;
  /** The value of each bit pattern; empty for tf32. */
  readonly table: Float32Array;
}

const FORMATS = { f16, bf16, tf32, e4m3, e5m2, e2m3, e3m2, e2m1 } as const;
const INTEGER_BITS = { s8: 8, u8: 8, s4: 4, u4: 4, b1: 1 } as const;
export type ElementName = keyof typeof FORMATS | keyof typeof INTEGER_BITS;

const types = new Map<ElementName, ElementType>();

function define(name: ElementName): ElementType {
  if (name === "s8" || name === "u8" || name === "s4" || name === "u4" || name === "b1") {
    const count = 2 ** INTEGER_BITS[name];
    const table = Float32Array.from({ length: count }, (_, bits) =>
      name[0] === "s" && bits >= count / 2 ? bits - count : bits,
    );
    return { name, bits: INTEGER_BITS[name], format: null, table };
  }
  const format = FORMATS[name];
  return {
    name,
    bits: format.width,
    format,
    table: name === "tf32" ? new Float32Array(0) : decodeTable(format),
  };
}

export function elementType(name: ElementName): ElementType {
  const type = types.get(name) ?? define(name);
  types.set(name, type);
  return type;
}

/** Where an element starts in its byte. e2m1 is always in the middle; 6-bit types are only in tensor memory. */
export function shiftInByte(bits: number, place: "registers" | "tmem"): number {
  return bits === 4 || place === "tmem" ? (8 - bits) / 2 : 0;
}

/** The type with a byte to each element. */
export function inByteContainer(name: ElementName, place: "registers" | "tmem"): ElementType {
  const type = elementType(name);
  const shift = shiftInByte(type.bits, place);
  const table = Float32Array.from(
    { length: 256 },
    (_, byte) => type.table[(byte >> shift) % type.table.length],
  );
  return { ...type, bits: 8, table };
}

const single = new Float32Array(1);
const singleBits = new Int32Array(single.buffer);

/** Writes the elements of one word, lowest first, to `out[at]`, `out[at + stride]` and so on. */
export function decodeWord(
  { bits, table }: ElementType,
  word: number,
  out: Float64Array,
  at: number,
  stride: number,
): void {
  if (bits === 16) {
    out[at] = table[word & 0xffff];
    out[at + stride] = table[word >>> 16];
  } else if (bits === 32) {
    singleBits[0] = word & ~0x1fff;
    out[at] = single[0];
  } else {
    for (let shift = 0, index = at; shift < 32; shift += bits, index += stride)
      out[index] = table[(word >>> shift) & (table.length - 1)];
  }
}

/** The bits of one of the elements that are packed from `offset` on. */
export function packedElement(bytes: Uint8Array, offset: number, index: number, bits: number): number {
  const byte = offset + ((index * bits) >> 3);
  return ((bytes[byte] | (bytes[byte + 1] << 8)) >> ((index * bits) & 7)) & ((1 << bits) - 1);
}

/** Writes the 16 elements of 4 or 6 bits that are packed at the start of a 16-byte slot. */
export function decodePaddedSlot(
  { bits, table }: ElementType,
  bytes: Uint8Array,
  offset: number,
  out: Float64Array,
  at: number,
): void {
  for (let index = 0; index < 16; index++) out[at + index] = table[packedElement(bytes, offset, index, bits)];
}
