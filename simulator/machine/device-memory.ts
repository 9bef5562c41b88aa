import { Shadow } from "../checks/shadow.ts";
import { hex, SimulatorError } from "../diagnostics.ts";
import { LIMITS } from "../limits.ts";
import { ALLOCATION_SPAN, ALLOCATION_START } from "./address-map.ts";
import { Allocation, POISON } from "./region.ts";

/** Larger buffers are left as zeros, which cost no memory until they are touched. */
const MAX_POISONED_BYTES = 2 ** 28;
/** Addresses stay exact as JavaScript numbers. */
const MAX_ALLOCATIONS = 2 ** 53 / ALLOCATION_SPAN - 1;

/** The allocations of a DeviceMemory, as the simulator uses them. */
export class Heap {
  private readonly allocations: (Allocation | undefined)[] = [undefined];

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
    this.allocations[Math.floor(allocation.address / ALLOCATION_SPAN)] = undefined;
  }

  /** The allocation that an address is in or near. */
  near(address: number): Allocation | undefined {
    return this.allocations[Math.floor(address / ALLOCATION_SPAN)];
  }

  beginLaunch(checks: boolean): void {
    for (const allocation of this.allocations) {
      if (allocation && checks) allocation.shadow = new Shadow(allocation, allocation.size);
      // An unchecked launch leaves no record of what it wrote.
      else if (allocation) allocation.written = null;
    }
  }

  endLaunch(): void {
    for (const allocation of this.allocations) {
      if (allocation?.written) allocation.shadow?.markWritten(allocation.written);
      if (allocation) allocation.shadow = null;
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
