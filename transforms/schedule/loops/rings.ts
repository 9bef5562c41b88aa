/** The parts of a ring of shared buffers: its storage, and a cursor that goes round it. */

import { AllocOp, type RegionOperand, type SharedType } from "../../../dialects/tile/index.ts";
import { type Builder, hasType, i32, type Operation, TensorType, type Value } from "../../../ir/index.ts";
import { Integers } from "./integers.ts";
import { type Copy, inSlot, ringType, type Stream } from "./streams.ts";
import type { Regions } from "./transports.ts";
import { Variable } from "./variables.ts";

/**
 * A slot, and a phase that flips with each lap: the parity to wait for on that slot's barrier. One counter would save
 * a register, but decoding it delays each iteration's first wait, which costs attention 2%.
 */
export class Cursor {
  readonly #slot: Variable;
  readonly #phase: Variable;
  readonly #integers: Integers;

  constructor(
    private readonly builder: Builder,
    readonly slots: number,
    private readonly side: "producer" | "consumer" = "consumer",
  ) {
    this.#integers = new Integers(builder, i32);
    this.#slot = new Variable(builder, this.#integers.value(0), "slot");
    // A fresh barrier passes an odd parity, so a producer's first lap finds every slot free.
    this.#phase = new Variable(builder, this.#integers.value(side === "producer" ? 1 : 0), "phase");
  }

  slot(): Value {
    const integers = new Integers(this.builder);
    return this.slots === 1 ? integers.value(0) : integers.cast(this.#slot.get(this.builder));
  }

  phase(): Value {
    return this.#phase.get(this.builder);
  }

  advance(): void {
    const [{ builder }, integers] = [this, this.#integers];
    const flipped = integers.xor(this.phase(), 1);
    if (this.slots === 1) {
      this.#phase.set(builder, flipped);
      return;
    }
    // Two instructions in place of five, which ptxas tends to leave between one MMA and the work on its result.
    // A producer is in no hurry, and with these ptxas spills more often out of its few registers.
    if (this.slots === 2 && this.side === "consumer") {
      const slot = this.#slot.get(builder);
      this.#phase.set(builder, integers.xor(this.phase(), slot));
      this.#slot.set(builder, integers.xor(slot, 1));
      return;
    }
    const next = integers.add(this.#slot.get(builder), 1);
    const wraps = integers.compare("eq", next, this.slots);
    this.#slot.set(builder, integers.select(wraps, 0, next));
    this.#phase.set(builder, integers.select(wraps, flipped, this.phase()));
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
