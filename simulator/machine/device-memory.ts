import { Shadow } from "../checks/shadow.ts";
import { hex, SimulatorError } from "../diagnostics.ts";
import { LIMITS } from "../limits.ts";
import { ALLOCATION_SPAN, ALLOCATION_START, WINDOWS, WORD } from "./address-map.ts";
import { Allocation, POISON } from "./region.ts";

/** Larger buffers are left as zeros, which cost no memory until they are touched. */
const MAX_POISONED_BYTES = 2 ** 28;
/** How far outside a mapped buffer an access is still taken to mean it. */
const NEAR_BYTES = 2 ** 24;
/** Addresses stay exact as JavaScript numbers. */
const MAX_ALLOCATIONS = 2 ** 53 / ALLOCATION_SPAN - 1;

function distance({ address: start, size }: Allocation, address: number): number {
  return Math.max(start - address, address - (start + size - 1), 0);
}

/** The allocations of a DeviceMemory, as the simulator uses them. */
export class Heap {
  private readonly allocations: (Allocation | undefined)[] = [undefined];
  /** Those whose address the caller chose. */
  private readonly mapped: Allocation[] = [];
  private lastFound: Allocation | undefined;

  map(address: number, size: number, name: string): Allocation {
    const refuse = (problem: string): never => {
      throw new SimulatorError("limit", `cannot map '${name}' at ${hex(address)}: ${problem}`);
    };
    if (size > LIMITS.allocationBytes) refuse(`the limit is ${LIMITS.allocationBytes} bytes`);
    if (address + size > WINDOWS.shared * WORD && address < (WINDOWS.param + 1) * WORD)
      refuse("shared and local memory have those addresses");
    if (address % 16 !== 0) refuse("the address is no multiple of 16");
    const other = this.all.find(
      (each) => each.address < address + size && address < each.address + each.size,
    );
    if (other) refuse(`'${other.name}' lies there`);
    const allocation = new Allocation(address, size, name);
    this.mapped.push(allocation);
    return allocation;
  }

  private get all(): Allocation[] {
    return [...this.allocations.filter((each) => each !== undefined), ...this.mapped];
  }

  allocate(size: number, name: string): Allocation {
    if (!Number.isInteger(size) || size < 0 || size > LIMITS.allocationBytes) {
      throw new SimulatorError(
        "limit",
        `cannot allocate ${size} bytes for '${name}'; the limit is ${LIMITS.allocationBytes}`,
      );
    }
    const index =
      this.allocations.length < MAX_ALLOCATIONS
        ? this.allocations.length
        : this.allocations.indexOf(undefined, 1);
    if (index < 0) throw new SimulatorError("limit", `more than ${MAX_ALLOCATIONS} buffers are allocated`);
    const allocation = new Allocation(index * ALLOCATION_SPAN + ALLOCATION_START, size, name);
    if (size <= MAX_POISONED_BYTES) allocation.bytes.fill(POISON);
    this.allocations[index] = allocation;
    return allocation;
  }

  free(allocation: Allocation): void {
    this.lastFound = undefined;
    if (this.mapped.includes(allocation)) this.mapped.splice(this.mapped.indexOf(allocation), 1);
    else this.allocations[Math.floor(allocation.address / ALLOCATION_SPAN)] = undefined;
  }

  /** The allocation that an address is in or near. */
  near(address: number): Allocation | undefined {
    let nearest = this.allocations[Math.floor(address / ALLOCATION_SPAN)];
    if (this.mapped.length === 0) return nearest;
    if (this.lastFound && distance(this.lastFound, address) === 0) return this.lastFound;
    let least = nearest ? distance(nearest, address) : NEAR_BYTES;
    for (const allocation of this.mapped) {
      const away = distance(allocation, address);
      if (away < least) [nearest, least] = [allocation, away];
    }
    this.lastFound = nearest;
    return nearest;
  }

  beginLaunch(checks: boolean): void {
    for (const allocation of this.all) {
      if (checks) allocation.shadow = new Shadow(allocation, allocation.size);
      // An unchecked launch leaves no record of what it wrote.
      else allocation.written = null;
    }
  }

  endLaunch(): void {
    for (const allocation of this.all) {
      if (allocation.written) allocation.shadow?.markWritten(allocation.written);
      allocation.shadow = null;
    }
  }
}

const heaps = new WeakMap<DeviceMemory, Heap>();

export function heapOf(memory: DeviceMemory): Heap {
  const heap = heaps.get(memory) ?? new Heap();
  heaps.set(memory, heap);
  return heap;
}

/** The global memory of a simulated device. Any number of launches may use it in turn. */
export class DeviceMemory {
  /** Gives the address of `bytes` undefined bytes, aligned to 256. Reports use the name. */
  allocate(bytes: number, name: string = "unnamed"): number {
    return heapOf(this).allocate(bytes, name).address;
  }

  /** Puts a copy of `data` at an address of the caller's choice, so that pointers stored in it keep their meaning. */
  map(address: number, data: Uint8Array, name: string = "unnamed"): void {
    const allocation = heapOf(this).map(address, data.length, name);
    allocation.bytes.set(data);
    allocation.written = null;
  }

  free(address: number): void {
    heapOf(this).free(this.holding(address, 0));
  }

  write(address: number, data: Uint8Array): void {
    const allocation = this.holding(address, data.length);
    const offset = address - allocation.address;
    allocation.bytes.set(data, offset);
    if (data.length === allocation.size) allocation.written = null;
    allocation.written?.fill(1, offset, offset + data.length);
  }

  /** A copy of the bytes. */
  read(address: number, bytes: number): Uint8Array {
    const allocation = this.holding(address, bytes);
    return allocation.bytes.slice(address - allocation.address, address - allocation.address + bytes);
  }

  private holding(address: number, bytes: number): Allocation {
    const allocation = heapOf(this).near(address);
    if (
      !allocation ||
      address < allocation.address ||
      address + bytes > allocation.address + allocation.size
    ) {
      throw new SimulatorError(
        "out-of-range",
        `${bytes} bytes at ${hex(address)} are not inside one allocation`,
      );
    }
    return allocation;
  }
}
