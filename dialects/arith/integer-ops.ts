/** Integer arithmetic. Every simplification gives an operand or a constant, so folding only shrinks the program. */
import { splatValueOf } from "../../ir/attributes.ts";
import {
  type Attribute,
  attr,
  bitWidth,
  Commutative,
  defineOp,
  Elementwise,
  elementTypeOf,
  type FoldContext,
  type FoldResult,
  integerAttr,
  NoMemoryEffect,
  type OpDefinition,
  type Operation,
  Pure,
  SameOperandsAndResultType,
  Speculatable,
  type Trait,
  type Type,
  type Value,
} from "../../ir/index.ts";
import { ceilDivide, floorDivide } from "../../numerics/integers.ts";
import { PoisonAttr } from "../ub/index.ts";
import { uniformConstant } from "./constant.ts";
import { IntegerLike } from "./constraints.ts";
import { type OverflowFlag, overflow, overflowFormat } from "./flags.ts";
import {
  division,
  type IntegerFunction,
  shift,
  signed,
  signedDivision,
  unsigned,
  wrapInteger,
} from "./integer-semantics.ts";
import { constantOfType, foldConstants, ScalarSemantics } from "./scalars.ts";

export interface BinaryView {
  readonly op: Operation;
  readonly lhs: Value;
  readonly rhs: Value;
  readonly result: Value;
}

export interface BinaryFields {
  readonly lhs: Value;
  readonly rhs: Value;
  readonly result?: Type | Value;
}

interface Flags {
  readonly overflowFlags?: readonly OverflowFlag[];
  readonly isExact?: boolean;
}

export type IntegerBinaryOp = OpDefinition<BinaryView & Flags, BinaryFields & Flags>;

interface Laws {
  readonly commutative?: boolean;
  /** Undefined for some operands, so not to be run speculatively. */
  readonly partial?: boolean;
  readonly flags?: "overflow" | "exact";
  /** x op identity = x */
  readonly identity?: bigint;
  /** x op absorbing[0] = absorbing[1] */
  readonly absorbing?: readonly [bigint, bigint];
  /** 0 op x = 0 */
  readonly keepsZero?: boolean;
  /** Which end of the signed range wins. */
  readonly signedExtreme?: "max" | "min";
  /** What x op x is. */
  readonly self?: "operand" | "zero";
  /** (x inverse y) op y = x */
  readonly inverse?: string;
}

/** The x of `(x inverse y) op y`. */
function cancel(earlier: Operation | undefined, inverse: string, y: Value): Value | undefined {
  if (earlier?.name !== inverse) return undefined;
  const left = earlier.operands[0];
  const right = earlier.operands[1];
  return right === y ? left : left === y && earlier.hasTrait(Commutative) ? right : undefined;
}

function uniformLike({ type }: Value, value: bigint): Attribute {
  return constantOfType(type, [integerAttr(value, elementTypeOf(type))]);
}

/** What `kept op other` comes to, by what is known of `other`. */
function simplifyBy(
  definition: OpDefinition,
  kept: Value,
  other: Value,
  laws: Laws,
  context: FoldContext,
): Attribute | Value | undefined {
  const attribute = context.constant(other);
  if (PoisonAttr.is(attribute)) return other;
  const known = attribute && splatValueOf(attribute)?.value;
  if (known === undefined && laws.self === "operand") {
    // (x op y) op y = x op y
    const earlier = context.definingOp(kept);
    return earlier?.definition === definition && earlier.operands.includes(other) ? kept : undefined;
  }
  if (known === undefined)
    return laws.inverse ? cancel(context.definingOp(kept), laws.inverse, other) : undefined;
  const width = bitWidth(elementTypeOf(kept.type));
  const is = (value?: bigint): boolean => value !== undefined && known === wrapInteger(value, width);
  if (is(laws.identity)) return kept;
  if (laws.signedExtreme) {
    const least = 1n << BigInt(width - 1);
    const [loser, winner] = laws.signedExtreme === "max" ? [least, least - 1n] : [least - 1n, least];
    if (is(loser) || is(winner)) return is(loser) ? kept : other;
  }
  return laws.absorbing && is(laws.absorbing[0]) ? uniformLike(kept, laws.absorbing[1]) : undefined;
}

function simplify(
  { op: { definition }, lhs, rhs }: BinaryView,
  laws: Laws,
  context: FoldContext,
): Attribute | Value | undefined {
  if (lhs === rhs && laws.self) return laws.self === "operand" ? lhs : uniformLike(lhs, 0n);
  if (laws.keepsZero && uniformConstant(lhs, context) === 0n && !context.constant(rhs)) return lhs;
  return (
    simplifyBy(definition, lhs, rhs, laws, context) ??
    (laws.commutative ? simplifyBy(definition, rhs, lhs, laws, context) : undefined)
  );
}

function binary(name: string, summary: string, compute: IntegerFunction, laws: Laws): IntegerBinaryOp {
  const traits: Trait[] = [laws.partial ? NoMemoryEffect : Pure, SameOperandsAndResultType, Elementwise];
  const shared = {
    name: `arith.${name}`,
    summary,
    operands: { lhs: IntegerLike, rhs: IntegerLike },
    results: { result: IntegerLike },
    traits: laws.commutative ? [...traits, Commutative] : traits,
    inferResults: ({ lhs }: { lhs: Value }) => ({ result: lhs.type }),
    fold: (view: BinaryView, context: FoldContext): FoldResult =>
      foldConstants(view.op, context) ?? simplify(view, laws, context),
  };
  const format = (flags: string): string => `$lhs \`,\` $rhs ${flags} attr-dict \`:\` type($result)`;
  const flagged =
    laws.flags === "overflow"
      ? defineOp({
          ...shared,
          attributes: { overflowFlags: overflow.defaulted },
          format: format(overflowFormat),
        })
      : laws.flags === "exact"
        ? defineOp({ ...shared, attributes: { isExact: attr.flag }, format: format("(`exact` $isExact^)?") })
        : defineOp({ ...shared, attributes: {}, format: format("") });
  const definition: IntegerBinaryOp = flagged;
  if (laws.partial) {
    Speculatable.attach(
      definition,
      ({ rhs }) =>
        (lookup) =>
          (uniformConstant(rhs, lookup) ?? 0) > 0,
    );
  }
  ScalarSemantics.attach(definition, ({ result }) => {
    const width = bitWidth(elementTypeOf(result.type));
    return (lhs, rhs) => {
      const value = compute(BigInt(lhs), BigInt(rhs), width);
      return value === undefined ? undefined : wrapInteger(value, width);
    };
  });
  return definition;
}

const quotient: Laws = { partial: true, identity: 1n, keepsZero: true };
const exactQuotient: Laws = { ...quotient, flags: "exact" };
const remainder: Laws = { partial: true, absorbing: [1n, 0n], keepsZero: true, self: "zero" };
const extremum: Laws = { commutative: true, self: "operand" };
const rightShift: Laws = { identity: 0n, keepsZero: true, flags: "exact" };

const divide = (a: bigint, b: bigint): bigint => a / b;
const modulo = division((a, b) => a % b);
const greater = (a: bigint, b: bigint): bigint => (a > b ? a : b);
const lesser = (a: bigint, b: bigint): bigint => (a < b ? a : b);
const shiftLeft = shift((a, b) => a << b);
const shiftRight = shift((a, b) => a >> b);

export const AddIOp = binary("addi", "Integer sum.", (a, b) => a + b, {
  commutative: true,
  identity: 0n,
  inverse: "arith.subi",
  flags: "overflow",
});
export const SubIOp = binary("subi", "Integer difference.", (a, b) => a - b, {
  identity: 0n,
  self: "zero",
  inverse: "arith.addi",
  flags: "overflow",
});
export const MulIOp = binary("muli", "Integer product.", (a, b) => a * b, {
  commutative: true,
  identity: 1n,
  absorbing: [0n, 0n],
  flags: "overflow",
});
export const DivSIOp = binary(
  "divsi",
  "Signed quotient, rounded toward zero.",
  signedDivision(divide),
  exactQuotient,
);
export const DivUIOp = binary(
  "divui",
  "Unsigned quotient, rounded down.",
  unsigned(division(divide)),
  exactQuotient,
);
export const CeilDivSIOp = binary(
  "ceildivsi",
  "Signed quotient, rounded up.",
  signedDivision(ceilDivide),
  quotient,
);
export const CeilDivUIOp = binary(
  "ceildivui",
  "Unsigned quotient, rounded up.",
  unsigned(division(ceilDivide)),
  quotient,
);
export const FloorDivSIOp = binary(
  "floordivsi",
  "Signed quotient, rounded down.",
  signedDivision(floorDivide),
  quotient,
);
export const RemSIOp = binary(
  "remsi",
  "Signed remainder, with the dividend's sign.",
  signed(modulo),
  remainder,
);
export const RemUIOp = binary("remui", "Unsigned remainder.", unsigned(modulo), remainder);
export const AndIOp = binary("andi", "Bitwise and.", (a, b) => a & b, {
  ...extremum,
  identity: -1n,
  absorbing: [0n, 0n],
});
export const OrIOp = binary("ori", "Bitwise or.", (a, b) => a | b, {
  ...extremum,
  identity: 0n,
  absorbing: [-1n, -1n],
});
export const XOrIOp = binary("xori", "Bitwise exclusive or.", (a, b) => a ^ b, {
  commutative: true,
  identity: 0n,
  self: "zero",
  inverse: "arith.xori",
});
export const ShLIOp = binary("shli", "Left shift.", shiftLeft, {
  identity: 0n,
  keepsZero: true,
  flags: "overflow",
});
export const ShRSIOp = binary("shrsi", "Right shift that copies the sign.", signed(shiftRight), rightShift);
export const ShRUIOp = binary(
  "shrui",
  "Right shift that fills with zeros.",
  unsigned(shiftRight),
  rightShift,
);
export const MaxSIOp = binary("maxsi", "Signed maximum.", signed(greater), {
  ...extremum,
  signedExtreme: "max",
});
export const MinSIOp = binary("minsi", "Signed minimum.", signed(lesser), {
  ...extremum,
  signedExtreme: "min",
});
export const MaxUIOp = binary("maxui", "Unsigned maximum.", unsigned(greater), {
  ...extremum,
  identity: 0n,
  absorbing: [-1n, -1n],
});
export const MinUIOp = binary("minui", "Unsigned minimum.", unsigned(lesser), {
  ...extremum,
  identity: -1n,
  absorbing: [0n, 0n],
});
