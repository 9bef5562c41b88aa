/**
 * JSON with byte arrays in it, as the cache stores it and tile-server sends it. Python reads it too.
 *
 * A frame is the size of its header (u32), the size of its bytes (u64), the header, and the bytes. The header is
 * JSON in which `{ "$bytes": [start, end] }` stands for each array. Sizes are little-endian.
 */

export const FRAME_PREFIX_BYTES = 12;

export function encodeFrame(value: unknown): Buffer {
  const arrays: Uint8Array[] = [];
  let size = 0;
  // JSON.stringify's replacer would come too late: it sees a Buffer only after toJSON has listed its bytes.
  const withoutBytes = (item: unknown): unknown => {
    if (typeof item !== "object" || item === null) return item;
    if (Array.isArray(item)) return item.map(withoutBytes);
    if (!(item instanceof Uint8Array))
      return Object.fromEntries(Object.entries(item).map(([key, field]) => [key, withoutBytes(field)]));
    arrays.push(item);
    size += item.length;
    return { $bytes: [size - item.length, size] };
  };
  const header = Buffer.from(JSON.stringify(withoutBytes(value)));
  const prefix = Buffer.alloc(FRAME_PREFIX_BYTES);
  prefix.writeUInt32LE(header.length);
  prefix.writeBigUInt64LE(BigInt(size), 4);
  return Buffer.concat([prefix, header, ...arrays]);
}

/** The size of the whole frame that starts with `prefix`. */
export function frameBytes(prefix: Buffer): number {
  return FRAME_PREFIX_BYTES + prefix.readUInt32LE() + Number(prefix.readBigUInt64LE(4));
}

/** The reader knows what was written. */
export function decodeFrame<T>(frame: Buffer): T {
  const bytes = frame.subarray(FRAME_PREFIX_BYTES + frame.readUInt32LE());
  const header = frame.toString("utf8", FRAME_PREFIX_BYTES, frame.length - bytes.length);
  return JSON.parse(header, (_, value) => (value?.$bytes ? bytes.subarray(...value.$bytes) : value));
}
