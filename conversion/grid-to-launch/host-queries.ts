/** Asks the host, once, each thing that a grid needs to know about a tensor or the device. */

import { constant, MulIOp } from "../../dialects/arith/index.ts";
import {
  LaunchAddressOp,
  LaunchExtentOp,
  LaunchStrideOp,
  LaunchTensorMapOp,
} from "../../dialects/launch/index.ts";
import { DimOp } from "../../dialects/memref/index.ts";
import { MultiprocessorsOp, ShapeOp } from "../../dialects/tile/index.ts";
import {
  type Builder,
  DYNAMIC,
  hasType,
  IntegerAttr,
  MemRefType,
  type OpDefinition,
  type Operation,
  opError,
  stridesOf,
  type UseIndex,
  type Value,
} from "../../ir/index.ts";

type Memref = Value<MemRefType>;

const queries = new Set<OpDefinition>([
  ShapeOp,
  DimOp,
  MultiprocessorsOp,
  LaunchAddressOp,
  LaunchExtentOp,
  LaunchStrideOp,
  LaunchTensorMapOp,
]);

export function isQuery(op: Operation): boolean {
  return queries.has(op.definition);
}

export class HostQueries {
  readonly #answers = new Map<string, Value>();

  /** `alignments` holds the most that any code relies on, so that one address serves all. */
  constructor(
    private readonly host: Builder,
    private readonly uses: UseIndex,
    private readonly alignments: ReadonlyMap<Value, number>,
  ) {}

  /** The host's value for one result of a query. */
  answer(query: Operation, position: number): Value {
    const [buffer] = query.operands;
    if (!buffer || !hasType(buffer, MemRefType)) {
      return this.#once("multiprocessors", () => this.host.create(MultiprocessorsOp, {}).result);
    }
    if (ShapeOp.is(query)) return this.#extent(buffer, position);
    if (DimOp.is(query)) return this.#extent(buffer, constantAxis(query, this.uses));
    if (LaunchExtentOp.is(query)) return this.#extent(buffer, LaunchExtentOp.view(query).axis);
    if (LaunchStrideOp.is(query)) return this.#stride(buffer, LaunchStrideOp.view(query).axis, query);
    const name = `${buffer.name ?? "tensor"}_${LaunchAddressOp.is(query) ? "address" : "map"}`;
    if (LaunchAddressOp.is(query)) {
      const fields = { buffer, align: this.alignments.get(buffer) ?? 1 };
      return this.#once(
        `address ${buffer.id}`,
        () => this.host.create(LaunchAddressOp, fields, { name }).result,
      );
    }
    const { axes, box, swizzle, wide, store } = LaunchTensorMapOp.view(query);
    return this.#once(
      `map ${buffer.id} ${axes} ${box} ${swizzle} ${wide} ${store}`,
      () => this.host.create(LaunchTensorMapOp, { buffer, axes, box, swizzle, wide, store }, { name }).result,
    );
  }

  #once(key: string, create: () => Value): Value {
    const value = this.#answers.get(key) ?? create();
    this.#answers.set(key, value);
    return value;
  }

  #constant(value: number): Value {
    return this.#once(`constant ${value}`, () => constant(this.host, value));
  }

  #extent(buffer: Memref, axis: number): Value {
    if (buffer.type.shape[axis] !== DYNAMIC) return this.#constant(buffer.type.shape[axis]);
    const name = `${buffer.name ?? "tensor"}_extent${axis}`;
    return this.#once(
      `extent ${buffer.id} ${axis}`,
      () => this.host.create(LaunchExtentOp, { buffer, axis }, { name }).result,
    );
  }

  #stride(buffer: Memref, axis: number, query: Operation): Value {
    const stride = stridesOf(buffer.type)?.strides[axis];
    if (stride === undefined) throw opError(query, `needs a strided layout, but has ${buffer.type}`);
    if (stride !== DYNAMIC) return this.#constant(stride);
    const name = `${buffer.name ?? "tensor"}_stride${axis}`;
    return this.#once(`stride ${buffer.id} ${axis}`, () => {
      if (buffer.type.layout) return this.host.create(LaunchStrideOp, { buffer, axis }, { name }).result;
      // As a product of extents, a row-major stride has a known range and shares their parameters.
      const lhs = this.#extent(buffer, axis + 1);
      if (axis + 2 === buffer.type.shape.length) return lhs;
      return this.host.create(MulIOp, { lhs, rhs: this.#stride(buffer, axis + 1, query) }, { name }).result;
    });
  }
}

function constantAxis(dim: Operation, uses: UseIndex): number {
  const { source, axis } = DimOp.view(dim);
  const known = uses.constant(axis);
  const rank = MemRefType.is(source.type) ? source.type.shape.length : 0;
  if (IntegerAttr.is(known) && known.value >= 0 && known.value < rank) return Number(known.value);
  throw opError(dim, `needs a constant axis of ${source.type} to be compiled`);
}
