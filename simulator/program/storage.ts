import { LIMITS } from "../limits.ts";
import { FIRST_SHARED_OFFSET } from "../machine/address-map.ts";
import { failAt, type Site } from "../ptx/source.ts";
import type { Declaration } from "../ptx/syntax.ts";
import { type Program, SLOT } from "./program.ts";

export function alignUp(offset: number, alignment: number): number {
  return Math.ceil(offset / alignment) * alignment;
}

/** The widest operand is 128 bits. */
const SINK_WORDS = 4;

/** Hands out the register slots, constants and memory of a kernel while it is decoded. */
export class Storage {
  /** Results written to `_` go to slot 0 and predicate 1. */
  slots = SINK_WORDS;
  predicates = 2;
  localBytes = 0;
  usesStack = false;
  /** The end of the local variables in scope. */
  localTop = 0;
  readonly registerNames = new Map<number, string>();
  readonly predicateNames = new Map<number, string>();
  readonly constants = new Map<number, number>();
  readonly specials = new Map<number, string>();
  readonly addresses: Program["addresses"][number][] = [];
  /** The registers that some instruction reads. Complete once the kernel is decoded. */
  readonly readSlots = new Set<number>();
  /** The registers that some wgmma uses. */
  readonly wgmmaSlots = new Set<number>();
  private readonly interned = new Map<string, number>();
  private readonly shared = new Set<Declaration>();

  allocate(site: Site, words: number): number {
    const slot = this.slots * SLOT;
    this.slots += words;
    if (this.slots > LIMITS.registers) {
      failAt(
        site,
        "limit",
        `the kernel uses more than the limit of ${LIMITS.registers} registers and constants`,
      );
    }
    return slot;
  }

  private intern(site: Site, key: string, words: number, define: (slot: number) => void): number {
    let slot = this.interned.get(key);
    if (slot === undefined) {
      slot = this.allocate(site, words);
      this.interned.set(key, slot);
      define(slot);
    }
    return slot;
  }

  constant(site: Site, value: bigint, bits: number): number {
    const words = Math.ceil(bits / 32);
    return this.intern(site, `${words}:${value}`, words, (slot) => {
      for (let word = 0; word < words; word++) {
        this.constants.set(slot + word * SLOT, Number(BigInt.asIntN(32, value >> BigInt(32 * word))));
      }
    });
  }

  special(site: Site, name: string): number {
    return this.intern(site, name, 2, (slot) => {
      this.specials.set(slot, name);
      this.constants.set(slot + SLOT, 0);
    });
  }

  /** A slot for the address of a global or shared variable, which is known only at launch. */
  addressOf(site: Site, variable: Declaration, offset: number): number {
    if (variable.space === "shared") this.shared.add(variable);
    return this.intern(site, `@${variable.site.offset}+${offset}`, 2, (slot) =>
      this.addresses.push({ slot, variable, offset }),
    );
  }

  local(variable: Declaration): number {
    const offset = alignUp(this.localTop, Math.max(variable.alignment, 4));
    this.localTop = offset + variable.bytes;
    this.localBytes = Math.max(this.localBytes, alignUp(this.localTop, 16));
    if (this.localBytes > LIMITS.localBytesPerThread) {
      failAt(
        variable.site,
        "limit",
        `local memory is above the limit of ${LIMITS.localBytesPerThread} bytes a thread`,
      );
    }
    return offset;
  }

  /** The variables, then the stack if the kernel has an `alloca`. */
  placeLocal(): Pick<Program, "localBytes" | "stackLimit"> {
    const stackLimit = this.localBytes;
    return { stackLimit, localBytes: stackLimit + (this.usesStack ? LIMITS.stackBytesPerThread : 0) };
  }

  /** Static variables in the order of their declarations, then all the dynamic arrays at one address. */
  placeShared(): Pick<Program, "sharedOffsets" | "dynamicSharedOffset"> {
    const variables = [...this.shared].sort((a, b) => a.site.offset - b.site.offset);
    const sharedOffsets = new Map<Declaration, number>();
    let end = FIRST_SHARED_OFFSET;
    for (const variable of variables.filter(({ bytes }) => bytes > 0)) {
      end = alignUp(end, variable.alignment);
      sharedOffsets.set(variable, end);
      end += variable.bytes;
    }
    const dynamic = variables.filter(({ bytes }) => bytes === 0);
    for (const { alignment } of dynamic) end = alignUp(end, Math.max(alignment, 16));
    for (const variable of dynamic) sharedOffsets.set(variable, end);
    return { sharedOffsets, dynamicSharedOffset: end };
  }
}
