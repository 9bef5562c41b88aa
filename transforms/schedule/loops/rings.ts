/** The parts of a ring of shared buffers: its storage, and a cursor that goes round it. */

import * as arith from "../../../dialects/arith/index.ts";
import { AllocOp, type RegionOperand, type SharedType } from "../../../dialects/tile/index.ts";
import { type Builder, hasType, i32, type Operation, TensorType, type Value } from "../../../ir/index.ts";
import { Integers } from "./integers.ts";
import { type Copy, inSlot, ringType, type Stream } from "./streams.ts";
import type { Regions } from "./transports.ts";
import { Variable } from "./variables.ts";

/** A slot, and a phase that flips with each lap: the parity to wait for on that slot's barrier. */
export class Cursor {
  /** With a power of two for `slots`, it counts on, and its next bit is the phase. */
  readonly #position: Variable;
  readonly #phase: Variable | undefined;
  readonly #integers: Integers;

  constructor(
    private readonly builder: Builder,
    readonly slots: number,
    firstPhase: 0 | 1 = 0,
  ) {
    const integers = new Integers(builder, i32);
    this.#integers = integers;
    const counts = Number.isInteger(Math.log2(slots));
    this.#position = new Variable(
      builder,
      integers.value(counts ? firstPhase * slots : 0),
      counts ? "count" : "slot",
    );
    this.#phase = counts ? undefined : new Variable(builder, integers.value(firstPhase), "phase");
  }

  slot(): Value {
    const position = this.#position.get(this.builder);
    const slot = this.#phase ? position : this.#integers.apply(arith.AndIOp, position, this.slots - 1);
    return new Integers(this.builder).cast(slot);
  }

  phase(): Value {
    const { builder } = this;
    return (
      this.#phase?.get(builder) ??
      this.#integers.apply(arith.ShRUIOp, this.#position.get(builder), Math.log2(this.slots))
    );
  }

  advance(): void {
    const [{ builder }, integers] = [this, this.#integers];
    const next = integers.add(this.#position.get(builder), 1);
    if (!this.#phase) {
      this.#position.set(builder, next);
      return;
    }
    const wraps = integers.compare("eq", next, this.slots);
    this.#position.set(builder, integers.select(wraps, 0, next));
    this.#phase.set(builder, integers.select(wraps, integers.xor(this.phase(), 1), this.phase()));
  }
}

function isRegion(field: unknown): field is RegionOperand {
  return typeof field === "object" && field !== null && "buffer" in field && "offsets" in field;
}

/** The op with each of its regions of `buffer` changed. */
export function mapRegions(
  op: Operation,
  buffer: Value,
  change: (region: RegionOperand) => RegionOperand,
): Operation {
  if (!op.operands.includes(buffer)) return op;
  const changes = Object.entries(op.definition.view(op)).flatMap(([name, field]) =>
    isRegion(field) && field.buffer === buffer ? [[name, change(field)]] : [],
  );
  return changes.length > 0 ? op.definition.update(op, Object.fromEntries(changes)) : op;
}

/** A stream's buffer with a slot for each stage. */
export class RingBuffer {
  readonly storage: Value<SharedType>;

  constructor(
    builder: Builder,
    readonly stream: Stream,
    slots: number,
  ) {
    const { buffer, alloc } = stream;
    const options = { name: buffer.name, location: alloc.location };
    this.storage = builder.create(AllocOp, { result: ringType(buffer.type, slots) }, options).result;
  }

  #inSlot(region: RegionOperand, slot: Value): RegionOperand {
    return inSlot(region, this.storage, slot, this.stream.buffer.type.shape.length);
  }

  /** One of the stream's copies, into a slot. Its source's offsets go through `mapping`. */
  copyInto({ source, destination, rows }: Copy, slot: Value, mapping: ReadonlyMap<Value, Value>): Regions {
    const offsets = source.offsets.map((offset) =>
      typeof offset === "number" ? offset : (mapping.get(offset) ?? offset),
    );
    const indices = rows && (mapping.get(rows) ?? rows);
    return {
      source: { ...source, offsets },
      destination: this.#inSlot(destination, slot),
      rows: indices && hasType(indices, TensorType) ? indices : undefined,
    };
  }

  /** A reader of the stream's buffer, reading a slot instead. */
  redirect(reader: Operation, slot: Value): Operation {
    return mapRegions(reader, this.stream.buffer, (region) => this.#inSlot(region, slot));
  }
}
