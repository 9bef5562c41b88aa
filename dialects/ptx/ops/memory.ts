/** Loads, stores, atomics and the copies that threads issue one by one. */

import {
  anyOf,
  attr,
  bitWidth,
  exactly,
  optional,
  type Value,
  type VerifyContext,
  variadic,
} from "../../../ir/index.ts";
import { limits } from "../../../targets/index.ts";
import { andAlso, asm, at, imm, list, opcode, vector } from "../assembly.ts";
import {
  checkCount,
  checkRange,
  checkTypes,
  defineInstruction,
  guard,
  I32,
  I64,
  offset,
  type Requirement,
  scalarOfWidth,
  Word,
} from "../instruction.ts";

const space = attr.enum(["global", "shared", "shared::cluster"]);
const scope = attr.enum(["cta", "cluster", "gpu", "sys"]).default("gpu");
const address = anyOf(I32, I64);
const Element = scalarOfWidth(8, 16, 32, 64);

interface Access {
  readonly address: Value;
  readonly space: string;
  readonly scope: string;
  readonly order: string | undefined;
  readonly cache?: string;
  readonly policy?: Value;
  readonly nc?: boolean;
}

function checkAccess(context: VerifyContext, access: Access, values: readonly Value[]): void {
  const { address, space, order, cache, policy, nc } = access;
  checkTypes(context, `a ${space} address`, [address], space === "global" ? I64 : I32);
  checkCount(
    context,
    "values",
    values.length,
    bitWidth(values[0]?.type ?? address.type) > 32 ? [1, 2] : [1, 2, 4],
  );
  checkTypes(context, "every value", values, exactly(values[0].type));
  if (space !== "global" && (nc || cache || policy)) context.error("takes cache hints only in global memory");
  if (order && (nc || cache)) context.error(`cannot be both ${order} and ${cache ?? "nc"}`);
}

function accessRequirement({ space, scope }: Access): Requirement | undefined {
  return space === "shared::cluster" || scope === "cluster" ? "clusters" : undefined;
}

function vectorQualifier(values: readonly Value[]): string | false {
  return values.length > 1 && `v${values.length}`;
}

function accessOpcode(name: string, access: Access, values: readonly Value[]): string {
  const { order, scope, space, cache, nc, policy } = access;
  const ordering = [order, order && order !== "volatile" && scope];
  const hints = [cache, nc && "nc", policy && "L2::cache_hint"];
  return opcode(name, ...ordering, space, ...hints, vectorQualifier(values), `b${bitWidth(values[0].type)}`);
}

export const LdOp = defineInstruction({
  name: "ld",
  summary: "Loads one, two or four consecutive scalars. `nc` promises that the kernel never writes them.",
  effect: "read",
  operands: { address, policy: optional(I64), guard },
  attributes: {
    offset,
    space,
    nc: attr.flag,
    cache: attr.enum(["ca", "cg", "cs", "lu", "cv"]).optional(),
    order: attr.enum(["volatile", "relaxed", "acquire"]).optional(),
    scope,
  },
  results: { values: variadic(Element) },
  verify: (load, context) => checkAccess(context, load, load.values),
  requires: accessRequirement,
  spell: (load) =>
    asm`${accessOpcode("ld", load, load.values)} ${vector(load.values)}, ${at(load.address, load.offset)}${andAlso(load.policy)}`,
});

export const StOp = defineInstruction({
  name: "st",
  summary: "Stores one, two or four consecutive scalars.",
  operands: { address, values: variadic(Element), policy: optional(I64), guard },
  attributes: {
    offset,
    space,
    cache: attr.enum(["wb", "cg", "cs", "wt"]).optional(),
    order: attr.enum(["volatile", "relaxed", "release"]).optional(),
    scope,
  },
  verify: (store, context) => checkAccess(context, store, store.values),
  requires: accessRequirement,
  spell: (store) =>
    asm`${accessOpcode("st", store, store.values)} ${at(store.address, store.offset)}, ${vector(store.values)}${andAlso(store.policy)}`,
});

const halves = ["f16", "bf16", "f16x2", "bf16x2"] as const;
const integers = ["s32", "u32", "s64", "u64"] as const;
const words = ["b32", "b64"] as const;
const atomicTypes = {
  add: [...halves, "f32", "f64", ...integers],
  min: integers,
  max: integers,
  and: words,
  or: words,
  xor: words,
  exch: words,
  cas: ["b16", ...words],
} as const satisfies Record<string, readonly string[]>;
const atomicType = attr.enum([...atomicTypes.add, ...atomicTypes.cas]);

interface Atomic extends Access {
  readonly kind: keyof typeof atomicTypes;
  readonly type: string;
}

function checkAtomic(context: VerifyContext, atomic: Atomic, values: readonly Value[]): void {
  const { kind, type } = atomic;
  const allowed: readonly string[] = atomicTypes[kind];
  checkAccess(context, atomic, values);
  if (!allowed.includes(type)) context.error(`cannot ${kind} ${type}, only ${allowed.join(", ")}`);
  checkTypes(
    context,
    `a ${type} value`,
    values,
    type.endsWith("x2") ? Word : scalarOfWidth(Number(type.slice(-2))),
  );
}

function atomicOpcode(
  name: string,
  { order, scope, space, kind, type }: Atomic,
  values: readonly Value[],
): string {
  const spelled = kind === "add" && type === "s64" ? "u64" : type;
  return opcode(
    name,
    order,
    scope,
    space,
    kind,
    type.includes("f16") && "noftz",
    vectorQualifier(values),
    spelled,
  );
}

export const AtomOp = defineInstruction({
  name: "atom",
  summary: "Updates memory atomically and gives the old value. `cas` stores `value` if it finds `compare`.",
  operands: { address, value: Element, compare: optional(Element), guard },
  attributes: {
    offset,
    space,
    kind: attr.enum(["add", "min", "max", "and", "or", "xor", "exch", "cas"]),
    type: atomicType,
    order: attr.enum(["relaxed", "acquire", "release", "acq_rel"]).default("relaxed"),
    scope,
  },
  results: { old: Element },
  inferResults: ({ value }) => ({ old: value.type }),
  verify(atom, context) {
    if ((atom.kind === "cas") !== (atom.compare !== undefined))
      context.error("takes `compare` with cas alone");
    checkAtomic(context, atom, atom.compare ? [atom.value, atom.compare] : [atom.value]);
  },
  requires: (atom) => (atom.type.startsWith("bf16") ? 90 : accessRequirement(atom)),
  spell: (atom) =>
    asm`${atomicOpcode("atom", atom, [])} ${atom.old}, ${at(atom.address, atom.offset)}${andAlso(atom.compare)}, ${atom.value}`,
});

export const RedOp = defineInstruction({
  name: "red",
  summary: "Updates memory atomically. Floats can be added to global memory two or four at a time.",
  operands: { address, values: variadic(Element), guard },
  attributes: {
    offset,
    space,
    kind: attr.enum(["add", "min", "max", "and", "or", "xor"]),
    type: atomicType,
    order: attr.enum(["relaxed", "release"]).default("relaxed"),
    scope,
  },
  verify(red, context) {
    checkAtomic(context, red, red.values);
    if (red.values.length > 1 && !(red.space === "global" && /f(16|32)/.test(red.type))) {
      context.error(`has no vector form for ${red.type} in ${red.space} memory`);
    }
  },
  requires: (red) => (red.type.startsWith("bf16") || red.values.length > 1 ? 90 : accessRequirement(red)),
  spell: (red) =>
    asm`${atomicOpcode("red", red, red.values)} ${at(red.address, red.offset)}, ${vector(red.values)}`,
});

export const CpAsyncOp = defineInstruction({
  name: "cp_async",
  summary: "Starts a copy from global to shared memory. Bytes past `sourceBytes` become zero.",
  operands: { address: I32, source: I64, sourceBytes: optional(I32), guard },
  attributes: { offset, sourceOffset: offset, bytes: attr.int },
  verify: ({ bytes }, context) => checkCount(context, "bytes", bytes, [4, 8, 16]),
  spell: ({ address, offset, source, sourceOffset, bytes, sourceBytes }) =>
    asm`cp.async.${bytes === 16 ? "cg" : "ca"}.shared.global ${at(address, offset)}, ${at(source, sourceOffset)}, ${bytes}${sourceBytes && asm`, ${imm(sourceBytes)}`}`,
});

export const CpAsyncCommitOp = defineInstruction({
  name: "cp_async_commit",
  summary: "Closes a group of the thread's `cp_async` copies.",
  operands: { guard },
  spell: () => asm`cp.async.commit_group`,
});

export const CpAsyncWaitOp = defineInstruction({
  name: "cp_async_wait",
  summary: "Waits until at most the newest `pending` groups of `cp_async` copies are unfinished.",
  operands: { guard },
  attributes: { pending: attr.int },
  verify: ({ pending }, context) => checkRange(context, "a count", pending, 0, limits.pendingCopyGroups),
  spell: ({ pending }) => asm`cp.async.wait_group ${pending}`,
});

export const CpAsyncArriveOp = defineInstruction({
  name: "cp_async_arrive",
  summary: "Arrives on an mbarrier once the thread's earlier `cp_async` copies have finished.",
  operands: { address: I32, guard },
  attributes: { offset, noinc: attr.flag },
  spell: ({ address, offset, noinc }) =>
    asm`${opcode("cp.async.mbarrier.arrive", noinc && "noinc", "shared.b64")} ${at(address, offset)}`,
});

function matrixOpcode(name: string, values: readonly Value[], transpose: boolean): string {
  return opcode(name, "sync.aligned.m8n8", `x${values.length}`, transpose && "trans", "shared.b16");
}

export const LdmatrixOp = defineInstruction({
  name: "ldmatrix",
  summary:
    "The warp loads 8x8 matrices of 16-bit elements; lane 8j + r gives the address of row r of matrix j.",
  operands: { address: I32 },
  attributes: { offset, transpose: attr.flag },
  results: { values: variadic(Word) },
  verify: ({ values }, context) => checkCount(context, "values", values.length, [1, 2, 4]),
  spell: ({ values, address, offset, transpose }) =>
    asm`${matrixOpcode("ldmatrix", values, transpose)} ${list(values)}, ${at(address, offset)}`,
});

export const StmatrixOp = defineInstruction({
  name: "stmatrix",
  summary: "The reverse of `ldmatrix`.",
  operands: { address: I32, values: variadic(Word) },
  attributes: { offset, transpose: attr.flag },
  verify: ({ values }, context) => checkCount(context, "values", values.length, [1, 2, 4]),
  requires: () => "stmatrix",
  spell: ({ values, address, offset, transpose }) =>
    asm`${matrixOpcode("stmatrix", values, transpose)} ${at(address, offset)}, ${list(values)}`,
});
