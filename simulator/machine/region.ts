import type { Place } from "../checks/conflicts.ts";
import type { Shadow } from "../checks/shadow.ts";
import type { Block } from "./block.ts";

/** What memory holds before it is written: NaN in every float format. */
export const POISON = 0xff;

/** A run of bytes: an allocation, a block's shared memory, a warp's local memory, or the parameters. */
export class Region {
  readonly bytes: Uint8Array;
  readonly halves: Uint16Array;
  readonly words: Int32Array;
  readonly size: number;
  /** The block whose shared memory this is. */
  readonly block: Block | null;
  /** Null without checks, and for memory that only one thread can write. */
  shadow: Shadow | null = null;

  constructor(size: number, block: Block | null = null) {
    const buffer = new ArrayBuffer(Math.ceil(size / 16) * 16);
    this.bytes = new Uint8Array(buffer);
    this.halves = new Uint16Array(buffer);
    this.words = new Int32Array(buffer);
    this.size = size;
    this.block = block;
  }
}

export class Allocation extends Region implements Place {
  readonly space = "global";
  readonly visit = null;
  readonly address: number;
  readonly name: string;
  /** A flag for each byte that holds a value, or null once all do. */
  written: Uint8Array | null;

  constructor(address: number, size: number, name: string) {
    super(size);
    this.address = address;
    this.name = name;
    this.written = new Uint8Array(size);
  }

  describe(offset: number): string {
    return `byte ${offset} of global buffer '${this.name}'`;
  }

  wasInitialized(offset: number, size: number): boolean {
    const { written } = this;
    for (let at = offset; written !== null && at < offset + size; at++) if (written[at] === 0) return false;
    return true;
  }
}
