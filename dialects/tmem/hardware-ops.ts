/** What placement turns `tmem.alloc` and `tmem.dealloc` into: one reservation, and views of its columns. */
import { attr, defineOp, exactly, i32, Pure, type VerifyContext } from "../../ir/index.ts";
import { isPowerOfTwo } from "../../numerics/integers.ts";
import { limits } from "../../targets/index.ts";
import { Collective, effectOn, SharedType, whole } from "../tile/index.ts";
import { TmemBufferType } from "./types.ts";

export const LEAST_RESERVED_COLUMNS = 32;

function verifyColumns(columns: number, context: VerifyContext): void {
  if (columns < LEAST_RESERVED_COLUMNS || columns > limits.tmemColumns || !isPowerOfTwo(columns)) {
    context.error(
      `takes a power of two from ${LEAST_RESERVED_COLUMNS} to ${limits.tmemColumns} columns, but got ${columns}`,
    );
  }
}

export const TmemReserveOp = defineOp({
  name: "tmem.reserve",
  summary: "The first warp asks the hardware for columns, and writes their address to a shared word.",
  description: "With `pair`, both blocks of a pair must run it, after a cluster barrier.",
  operands: { slot: SharedType },
  attributes: { columns: attr.int, pair: attr.flag },
  traits: [Collective],
  effects: ({ slot }) => effectOn("write", "slot", whole(slot)),
  format: "$slot `columns` `(` $columns `)` $pair attr-dict",
  verify({ slot, columns }, context) {
    verifyColumns(columns, context);
    if (slot.type.element !== i32) context.error(`writes an i32 address, but its slot is ${slot.type}`);
  },
});

export const TmemRelinquishOp = defineOp({
  name: "tmem.relinquish",
  summary: "The first warp gives up the block's right to reserve, which lets the next block start.",
  attributes: { pair: attr.flag },
  traits: [Collective],
  effects: () => [{ kind: "free" }],
  format: "$pair attr-dict",
});

export const TmemViewOp = defineOp({
  name: "tmem.view",
  summary: "The buffer that starts `column` columns after a reserved address.",
  operands: { base: exactly(i32) },
  attributes: { column: attr.int },
  results: { result: TmemBufferType },
  traits: [Pure],
  format: "$base `column` `(` $column `)` attr-dict `:` type($result)",
  verify({ column }, context) {
    if (column < 0 || column >= limits.tmemColumns) {
      context.error(`column must be 0 to ${limits.tmemColumns - 1}, but got ${column}`);
    }
  },
});

export const TmemReleaseOp = defineOp({
  name: "tmem.release",
  summary: "The first warp gives a reservation back. The operand is a view of all its columns.",
  operands: { reservation: TmemBufferType },
  attributes: { pair: attr.flag },
  traits: [Collective],
  // As a write, it comes after every access to the columns.
  effects: ({ reservation }) => effectOn("write", "reservation", whole(reservation)),
  format: "$reservation $pair attr-dict",
  verify({ reservation }, context) {
    const { shape, element } = reservation.type;
    const view = context.producer(reservation, TmemViewOp);
    if (view?.column !== 0 || shape.length !== 2 || shape[0] !== limits.tmemLanes || element !== i32) {
      context.error(
        `takes a 'tmem.view' of ${limits.tmemLanes}xNxi32 at column 0, but got ${reservation.type}`,
      );
    }
    verifyColumns(shape[1], context);
  },
});
