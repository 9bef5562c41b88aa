/** Turns a block that uses the host's values into a kernel function that takes them as parameters. */

import { elementNameOf, hostOperationOf } from "../../analysis/host/host-operations.ts";
import { IntegerRanges } from "../../analysis/integer-ranges.ts";
import { registersAtEntry } from "../../analysis/register-pressure.ts";
import { entryRegisters } from "../../analysis/role-registers.ts";
import { ExtUIOp, TruncIOp } from "../../dialects/arith/index.ts";
import { FuncOp, ReturnOp } from "../../dialects/func/index.ts";
import { LaunchKernelOp, LaunchTensorMapOp } from "../../dialects/launch/index.ts";
import {
  kernelAttributes,
  SetmaxnregOp,
  Tcgen05LdOp,
  Tcgen05StOp,
  WgmmaOp,
} from "../../dialects/ptx/index.ts";
import { GridOp } from "../../dialects/tile/index.ts";
import type { Grid } from "../../dialects/tile/scope.ts";
import { cooperativeAttribute } from "../../dialects/tile/scope.ts";
import {
  type Attribute,
  type Attributes,
  Block,
  Builder,
  bitWidth,
  ConstantLike,
  denseArrayOf,
  findOp,
  freeValues,
  functionType,
  IntegerAttr,
  IntegerOrIndexType,
  i1,
  i32,
  i64,
  integerAttr,
  NoMemoryEffect,
  type Operation,
  opError,
  Region,
  substitute,
  typesOf,
  UseIndex,
  unitAttr,
  Value,
  walk,
} from "../../ir/index.ts";
import { signedRange, within } from "../../numerics/ranges.ts";
import { limits } from "../../targets/index.ts";
import { isQuery } from "./host-queries.ts";

function integerOf(grid: Grid, name: string, least: number, most: number): number | undefined {
  const attribute: Attribute | undefined = grid.op.attributes[name];
  if (attribute === undefined) return undefined;
  if (IntegerAttr.is(attribute) && attribute.value >= least && attribute.value <= most)
    return Number(attribute.value);
  throw opError(grid.op, `needs '${name}' to be an integer from ${least} to ${most}, but got ${attribute}`);
}

const MOST_CTAS_PER_SM = 32;
const LEAST_REGISTERS = 24;

/** The registers below which ptxas cannot assemble the op at all. */
function leastRegistersFor(op: Operation): number {
  const moved = Tcgen05LdOp.match(op)?.values ?? Tcgen05StOp.match(op)?.values;
  if (moved) return moved.length + limits.registersBesideTmemAccess;
  return WgmmaOp.is(op) ? op.results.length + limits.registersBesideWgmma : 0;
}

/** Instructions are cut to fit the block's size, but not these attributes. */
function checkRegisterBounds(grid: Grid): void {
  const pins = ["max_registers", "min_blocks"].filter((name) => name in grid.op.attributes);
  const registers = Math.max(entryRegisters(grid), LEAST_REGISTERS);
  const wide = pins.length > 0 && findOp(grid.body, (op) => leastRegistersFor(op) > registers);
  if (!wide) return;
  throw opError(
    grid.op,
    `leaves each thread ${registers} registers by its '${pins.join("' and '")}', but one tensor core instruction needs ${leastRegistersFor(wide)}`,
    [{ location: wide.location, message: "it comes from here" }],
  );
}

function launchAttributes(grid: Grid): Attributes {
  // Without a bound on the blocks per multiprocessor, ptxas ignores setmaxnreg.
  const movesRegisters = findOp(grid.body, (op) => SetmaxnregOp.is(op)) !== undefined;
  const registers = integerOf(grid, "max_registers", 1, limits.registersPerThread);
  const counts = {
    [kernelAttributes.threads]: grid.warps * limits.warpSize,
    [kernelAttributes.cluster]: grid.cluster === 1 ? undefined : grid.cluster,
    [kernelAttributes.minBlocks]:
      integerOf(grid, "min_blocks", 1, MOST_CTAS_PER_SM) ?? (movesRegisters ? 1 : undefined),
    [kernelAttributes.maxRegisters]:
      // With more than the register file holds, ptxas would make a kernel that cannot be launched.
      registers && Math.min(Math.max(registers, LEAST_REGISTERS), registersAtEntry(grid.warps)),
  };
  checkRegisterBounds(grid);
  const given = Object.entries(counts).flatMap(([name, count]) =>
    count === undefined ? [] : [[name, integerAttr(count)]],
  );
  return { [kernelAttributes.kernel]: unitAttr, ...Object.fromEntries(given) };
}

export class KernelExtractor {
  readonly #uses: UseIndex;
  readonly #ranges: IntegerRanges;
  /** The host part's ops that launchers cannot compute, or that depend on one, with their places in program order. */
  readonly #deviceOnly = new Map<Operation | undefined, number>();

  /** `func` is the host part alone: its grids are empty, and their queries have been hoisted. */
  constructor(func: Operation) {
    this.#uses = UseIndex.of(func);
    this.#ranges = new IntegerRanges(func);
    walk(func, (op) => {
      if (!op.hasTrait(NoMemoryEffect) || op.hasTrait(ConstantLike) || isQuery(op)) return undefined;
      const follows = op.operands.some((operand) => this.#deviceOnly.has(this.#uses.definingOp(operand)));
      return (follows || !hostOperationOf(op)) && this.#deviceOnly.set(op, this.#deviceOnly.size);
    });
  }

  /** What a kernel that uses these values must compute itself, in order, and the values that it then needs. */
  #workFor(used: readonly Value[]): { ops: Operation[]; inputs: Value[] } {
    const values = new Set(used);
    const ops = new Set<Operation>();
    const inputs: Value[] = [];
    for (const value of values) {
      const producer = this.#uses.definingOp(value);
      if (!producer || !(producer.hasTrait(ConstantLike) || this.#deviceOnly.has(producer))) {
        inputs.push(value);
        continue;
      }
      ops.add(producer);
      for (const operand of producer.operands) values.add(operand);
    }
    const placeOf = (op: Operation): number => this.#deviceOnly.get(op) ?? -1;
    return { ops: [...ops].sort((a, b) => placeOf(a) - placeOf(b)), inputs };
  }

  #parameterAttributes(value: Value): Attributes {
    if (this.#uses.producer(value, LaunchTensorMapOp)) return { [kernelAttributes.tensorMap]: unitAttr };
    if (!IntegerOrIndexType.is(value.type) || value.type === i1) return {};
    const range = this.#ranges.of(value);
    if (within(signedRange(bitWidth(value.type)), range)) return {};
    const elements = [range.min, range.max].map((bound) => integerAttr(bound, i64));
    return { [kernelAttributes.range]: denseArrayOf(i64, elements) };
  }

  /** Gives the kernel, and leaves its launch in `host`. */
  extract(grid: Grid, name: string, blocks: Value, host: Builder): Operation {
    const kernel = new Builder(grid.op.location);
    const mapping = new Map<Value, Value>();
    const parameters: { inner: Value; outer: Value; attributes: Attributes }[] = [];

    const work = this.#workFor(freeValues(grid.body));
    for (const value of work.inputs) {
      if (!elementNameOf(value.type)) {
        const user = findOp(grid.body, (op) => op.operands.includes(value)) ?? grid.op;
        throw opError(
          user,
          `uses a ${value.type} of the host, but kernels take only scalars; lower it to threads first`,
        );
      }
      const isFlag = value.type === i1;
      const outer = isFlag ? host.create(ExtUIOp, { source: value, result: i32 }).result : value;
      const inner = new Value(outer.type, value.name);
      parameters.push({ inner, outer, attributes: this.#parameterAttributes(value) });
      mapping.set(value, isFlag ? kernel.create(TruncIOp, { source: inner, result: i1 }).result : inner);
    }
    for (const op of work.ops) kernel.clone(op, mapping);
    kernel.insertAll(GridOp.view(substitute(grid.op, mapping)).body.operations);
    kernel.create(ReturnOp, { values: [] });
    host.create(LaunchKernelOp, {
      kernel: name,
      blocks,
      parameters: parameters.map(({ outer }) => outer),
      shared_bytes: integerOf(grid, "shared_bytes", 0, Infinity) ?? 0,
      cooperative: cooperativeAttribute in grid.op.attributes,
    });
    const inputs = parameters.map(({ inner }) => inner);
    const fields = {
      sym_name: name,
      function_type: functionType(typesOf(inputs), []),
      arg_attrs: parameters.map(({ attributes }) => attributes),
      body: new Region([new Block(inputs, kernel.take())]),
    };
    return FuncOp.build(fields, grid.op.location, { attributes: launchAttributes(grid) });
  }
}
