import { SimulatorError } from "./diagnostics.ts";
import type { DeviceMemory } from "./index.ts";
import type { Heap } from "./machine/device-memory.ts";
import { heapOf } from "./machine/device-memory.ts";
import type { Allocation } from "./machine/region.ts";
import { buildProgram } from "./program/builder.ts";
import { literalBits } from "./program/literals.ts";
import type { Program } from "./program/program.ts";
import { parsePtx } from "./ptx/parser.ts";
import { failAt } from "./ptx/source.ts";
import type { Declaration, ModuleSyntax } from "./ptx/syntax.ts";

/** Parsed PTX, for `launch`. */
export interface PtxModule {
  /** What `.target` names, such as "sm_90a". */
  readonly target: string;
  readonly kernels: readonly string[];
}

export interface SavedVariable {
  readonly name: string;
  readonly bytes: Uint8Array;
}

/** A module, with what its launches have in common. */
export class LoadedModule implements PtxModule {
  readonly target: string;
  readonly kernels: readonly string[];
  readonly syntax: ModuleSyntax;
  private readonly programs = new Map<string, Program>();
  private readonly variables = new WeakMap<Heap, Map<Declaration, number>>();

  constructor(syntax: ModuleSyntax) {
    this.syntax = syntax;
    this.target = syntax.target;
    this.kernels = [...syntax.functions.values()]
      .filter(({ isKernel, body }) => isKernel && body)
      .map(({ name }) => name);
  }

  /** Decodes a kernel on its first launch, so that the others may hold what is not modelled. */
  program(name: string): Program {
    const kernel = this.kernels.includes(name) ? this.syntax.functions.get(name) : undefined;
    if (!kernel) {
      throw new SimulatorError(
        "launch",
        `the PTX has no kernel '${name}'; it has ${this.kernels.map((known) => `'${known}'`).join(", ") || "none"}`,
      );
    }
    const program = this.programs.get(name) ?? buildProgram(this.syntax, kernel);
    this.programs.set(name, program);
    return program;
  }

  private placedIn(heap: Heap): Map<Declaration, number> {
    const addresses = this.variables.get(heap) ?? new Map<Declaration, number>();
    this.variables.set(heap, addresses);
    return addresses;
  }

  /** The addresses of global and constant variables. Those of `needed` are made in `heap`, unless they have been. */
  globalAddresses(needed: readonly Declaration[], heap: Heap): ReadonlyMap<Declaration, number> {
    const addresses = this.placedIn(heap);
    const fresh: [Declaration, Allocation][] = [];
    const addressOf = (variable: Declaration): number => {
      const known = addresses.get(variable);
      if (known !== undefined) return known;
      const allocation = heap.allocate(variable.bytes, variable.name);
      addresses.set(variable, allocation.address);
      fresh.push([variable, allocation]);
      return allocation.address;
    };
    for (const variable of needed) if (variable.space !== "shared") addressOf(variable);
    for (const [variable, allocation] of fresh) this.initialize(variable, allocation, addressOf);
    return addresses;
  }

  private variable(name: string): Declaration {
    const variable = this.syntax.variables.find((each) => each.name === name && each.space !== "shared");
    if (!variable) throw new SimulatorError("launch", `the PTX has no global variable '${name}'`);
    return variable;
  }

  /** The variables that `memory` holds, in the order that they were made, once it has those that are `needed`. */
  saveVariables(memory: DeviceMemory, needed: readonly string[] = []): SavedVariable[] {
    const addresses = this.globalAddresses(
      needed.map((name) => this.variable(name)),
      heapOf(memory),
    );
    return [...addresses].map(([{ name, bytes }, address]) => ({ name, bytes: memory.read(address, bytes) }));
  }

  /** In a memory that has allocated nothing yet, they get their old addresses. */
  restoreVariables(memory: DeviceMemory, saved: readonly SavedVariable[]): void {
    for (const { name, bytes } of saved) {
      const address = memory.allocate(bytes.length, name);
      memory.write(address, bytes);
      this.placedIn(heapOf(memory)).set(this.variable(name), address);
    }
  }

  private initialize(
    variable: Declaration,
    allocation: Allocation,
    addressOf: (variable: Declaration) => number,
  ): void {
    const elementBytes = Math.ceil(variable.type.bits / 8);
    allocation.bytes.fill(0, 0, Math.min(variable.bytes, 2 ** 28));
    allocation.written = null;
    for (const [index, value] of (variable.initializer ?? []).entries()) {
      const target =
        value.kind === "name"
          ? this.syntax.variables.find(({ name, space }) => name === value.name && space !== "shared")
          : undefined;
      let bits: bigint;
      if (value.kind === "integer" || value.kind === "float") bits = literalBits(value, variable.type);
      else if (target && value.kind === "name") bits = BigInt(addressOf(target)) + value.offset;
      else
        failAt(
          variable.site,
          "unsupported",
          `an initial value of '${variable.name}' is neither a number nor the address of a global variable`,
        );
      for (let byte = 0; byte < elementBytes; byte++) {
        allocation.bytes[index * elementBytes + byte] = Number(BigInt.asUintN(8, bits >> BigInt(8 * byte)));
      }
    }
  }
}

/** Parses PTX text. `name` is the file name for diagnostics. Throws SimulatorError. */
export function loadPtx(text: string, name: string = "kernel.ptx"): PtxModule {
  return new LoadedModule(parsePtx(text, name));
}
