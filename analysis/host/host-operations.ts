/** The scalar work that every launcher can do on the host. */

import { CmpFOp, CmpIOp } from "../../dialects/arith/index.ts";
import { IntegerType, integerType, type Operation, type Type } from "../../ir/index.ts";
import {
  type ElementName,
  type IntegerElement,
  isElementName,
  isIntegerElement,
} from "../../numerics/index.ts";

/** The types that hosts compute with. Narrower floats are only handed on to kernels. */
export type HostType = IntegerElement | "f32" | "f64";

type Signedness = "s" | "u";
export type OperationName =
  | `${"add" | "sub" | "mul" | "and" | "or" | "xor" | "shl"}i`
  | `${"div" | "ceildiv" | "rem" | "min" | "max" | "shr"}${Signedness}i`
  | "floordivsi"
  | "eq"
  | "ne"
  | `${Signedness}${"lt" | "le" | "gt" | "ge"}`
  /** Integer to integer, of any widths. */
  | `cast${Signedness}i`
  | `${"add" | "sub" | "mul" | "div" | "neg"}f`
  /** Float to float. */
  | "castf"
  | `${"o" | "u"}${"eq" | "ne"}f`
  | `o${"lt" | "le" | "gt" | "ge"}f`
  | `${Signedness}itofp`
  | "fptosi"
  | "select";

const sameName: readonly OperationName[] = [
  ...(["addi", "subi", "muli", "andi", "ori", "xori", "shli", "shrsi", "shrui", "select"] as const),
  ...(["divsi", "divui", "ceildivsi", "ceildivui", "floordivsi", "remsi", "remui"] as const),
  ...(["minsi", "minui", "maxsi", "maxui", "sitofp", "uitofp", "fptosi"] as const),
  ...(["addf", "subf", "mulf", "divf", "negf"] as const),
];

const operations = new Map<string, OperationName>([
  ...sameName.map((name): [string, OperationName] => [`arith.${name}`, name]),
  ["arith.index_cast", "castsi"],
  ["arith.extsi", "castsi"],
  ["arith.trunci", "castsi"],
  ["arith.index_castui", "castui"],
  ["arith.extui", "castui"],
  ["arith.extf", "castf"],
  ["arith.truncf", "castf"],
]);

const floatComparisons: readonly OperationName[] = [
  "oeqf",
  "onef",
  "ueqf",
  "unef",
  "oltf",
  "olef",
  "ogtf",
  "ogef",
];

/** What tensors and launchers call a scalar type, if they know it. Signedness does not change the bits. */
export function elementNameOf(type: Type): ElementName | undefined {
  const { text } = IntegerType.is(type) ? integerType(type.width) : type;
  return isElementName(text) ? text : undefined;
}

function hostTypeOf(type: Type): HostType | undefined {
  const name = elementNameOf(type);
  return name && (isIntegerElement(name) || name === "f32" || name === "f64") ? name : undefined;
}

export interface HostOperation {
  readonly operation: OperationName;
  readonly type: HostType;
  /** The type of the last operand. */
  readonly from: HostType;
}

/** Undefined for an op that only a kernel can compute. */
export function hostOperationOf(op: Operation): HostOperation | undefined {
  const comparison = `${CmpFOp.match(op)?.predicate}f`;
  const operation =
    operations.get(op.name) ??
    CmpIOp.match(op)?.predicate ??
    floatComparisons.find((name) => name === comparison);
  if (!operation || op.attributes.roundingmode) return undefined;
  const [type, from] = [op.results[0], op.operands[op.operands.length - 1]].map((value) =>
    hostTypeOf(value.type),
  );
  return type && from && { operation, type, from };
}
