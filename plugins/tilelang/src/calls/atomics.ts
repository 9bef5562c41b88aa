/** Atomics. Every lane that runs one takes part, also where the address is the same in all. */
import { tensorType, type Value } from "tile-opt";
import { tile } from "tile-opt/dialects";
import type { Context } from "../context.ts";
import { type Element, inMemory, read, write } from "../memory/access.ts";
import { type Access, indexedOf, windowOf } from "../memory/addressed.ts";
import { axesOf, tileShapeOf } from "../memory/box.ts";
import { advanced, describe, isRegion, pointee, regionOf, spanned, within } from "../memory/regions.ts";
import { Affine, Axis, covers, extentsOf, unionOf } from "../values/affine.ts";
import { datumOf } from "../values/arithmetic.ts";
import { cast } from "../values/casts.ts";
import type { Datum } from "../values/emitter.ts";
import { combine } from "../values/reductions.ts";
import { heldAs, isUnsigned } from "../values/types.ts";
import { axisOfVector } from "../values/vectors.ts";
import { overRegions } from "./copies.ts";
import type { CallRule, CallRules } from "./rule.ts";

type Kind = "add" | "max" | "min" | "or";

/** By TileLang's numbers, which are C++'s. */
const ORDERS = ["relaxed", "acquire", "acquire", "release", "acq_rel", "acq_rel"] as const;

const orderOf = (c: Context, order: Value | undefined): (typeof ORDERS)[number] =>
  ORDERS[order ? c.number(order, "the memory order") : 0] ?? c.refuse("there is no such memory order");

function accessTo(c: Context, element: Element): Access {
  const access = inMemory(c, element);
  return access && !access.part
    ? access
    : c.refuse(
        `an atomic needs a whole element of '${element.buffer.storage.name}', in global or shared memory`,
      );
}

function update(
  c: Context,
  kind: Kind,
  element: Element,
  value: Datum,
  order: Value | undefined,
  givesOld: boolean,
): Datum | undefined {
  const { type, storage } = element.buffer;
  const datum = cast(c, value, type);
  const lanes = unionOf(c.axes, datum.axes, ...element.indices.map(({ axes }) => axes));
  // Registers belong to one thread.
  if (
    storage.space === "local" ||
    (storage.space === "fragment" && covers(unionOf(...element.indices.map(({ axes }) => axes)), lanes))
  ) {
    const old = read(c, element);
    write(c, element, combine(c, kind, old, datum));
    return old;
  }
  const access = accessTo(c, element);
  const window =
    kind === "add" && !givesOld && orderOf(c, order) === "relaxed" ? windowOf(c, access) : undefined;
  if (window && lanes.length > 0 && covers(axesOf(window.sides), lanes)) {
    const buffer = c.reshape(c.held(datum, axesOf(window.sides)), tileShapeOf(window.sides));
    c.emit(tile.AtomicAddOp, { source: { buffer, offsets: [] }, destination: window.region });
    return undefined;
  }
  const { operand, mask, axes, shape } = indexedOf(c, access, lanes);
  const given = c.reshape(c.held(datum, axes), shape);
  const signed = isUnsigned(type) && (kind === "max" || kind === "min") ? `u${kind}` : kind;
  const old = c.emit(tile.AtomicOp, {
    kind: signed,
    value: given,
    destination: operand,
    mask,
    order: orderOf(c, order),
    old: givesOld ? given.type : undefined,
  });
  return givesOld ? datumOf(c.reshape(old, extentsOf(axes)), axes, type) : undefined;
}

const onElement =
  (kind: Kind, givesOld: boolean): CallRule =>
  (c, { args }) =>
    update(c, kind, pointee(c, args[0]), c.evaluate(args[1]), args[2], givesOld);

function onVector(lanes: number, givesOld: boolean): CallRule {
  return (c, { args, result }) => {
    const lane = Affine.of(axisOfVector(result.type) ?? new Axis(lanes));
    const [destination, source] = args.slice(0, 2).map((pointer) => advanced(pointee(c, pointer), lane));
    return update(c, "add", destination, read(c, source), args[2], givesOld);
  };
}

function onRegion(kind: Kind): CallRule {
  return (c, { args, keywords }) => {
    const destination = regionOf(c, args[1]);
    const source = isRegion(c, args[0]) ? regionOf(c, args[0]) : undefined;
    const [from, to] = [source ? spanned(source) : [], spanned(destination)];
    if (
      source &&
      from.length > 0 &&
      (from.length !== to.length || from.some((extent, at) => (extent.minus(to[at]).constant ?? 0n) !== 0n))
    )
      c.refuse(
        `an atomic cannot pair ${describe(source)} with ${describe(destination)}, whose extents differ`,
      );
    const scalar = source ? undefined : c.evaluate(args[0]);
    overRegions(c, source && from.length > 0 ? [destination, source] : [destination], (position) => {
      const value = source ? read(c, within(source, position)) : scalar;
      if (value) update(c, kind, within(destination, position), value, keywords.get("memory_order"), false);
    });
  };
}

const atomicLoad: CallRule = (c, { args }) => {
  const element = pointee(c, args[0]);
  const access = accessTo(c, element);
  const varying = unionOf(...access.indices.map(({ axes }) => axes));
  const { operand, mask, axes, shape } = indexedOf(
    c,
    { ...access, mask: access.mask.filter((part) => covers(varying, part.axes)) },
    [],
  );
  const held = heldAs(element.buffer.type);
  const order = orderOf(c, args[1]) === "relaxed" ? "relaxed" : "acquire";
  const value = c.emit(tile.AtomicLoadOp, {
    source: operand,
    mask,
    order,
    result: shape.length > 0 ? tensorType(shape, held) : held,
  });
  return datumOf(c.reshape(value, extentsOf(axes)), axes, element.buffer.type);
};

const atomicStore: CallRule = (c, { args }) => {
  const element = pointee(c, args[0]);
  const datum = cast(c, c.evaluate(args[1]), element.buffer.type);
  const { operand, mask, axes, shape } = indexedOf(c, accessTo(c, element), datum.axes);
  const order = orderOf(c, args[2]) === "relaxed" ? "relaxed" : "release";
  c.emit(tile.AtomicStoreOp, {
    value: c.reshape(c.held(datum, axes), shape),
    destination: operand,
    mask,
    order,
  });
};

export const atomicRules: CallRules = {
  ...Object.fromEntries(
    (["add", "max", "min", "or"] as const).flatMap((kind) => [
      [`atomic${kind}`, onRegion(kind)],
      [`atomic_${kind}_elem_op`, onElement(kind, false)],
      [`atomic_${kind}_ret_elem_op`, onElement(kind, true)],
    ]),
  ),
  atomic_addx2_elem_op: onVector(2, false),
  atomic_addx4_elem_op: onVector(4, false),
  atomic_addx2_ret_elem_op: onVector(2, true),
  atomic_addx4_ret_elem_op: onVector(4, true),
  atomic_load_elem_op: atomicLoad,
  atomic_store_elem_op: atomicStore,
};
