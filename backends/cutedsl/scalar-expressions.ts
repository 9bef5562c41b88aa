/**
 * The llvm dialect's scalar ops in Python. An operator is used only where the DSL gives it LLVM's meaning:
 * its `//` and `%` round down, for one, and it widens small integers.
 */

import * as llvm from "../../dialects/llvm/index.ts";
import { bitWidth, FloatType, type OpDefinition, type Operation, Value } from "../../ir/index.ts";
import { Registers } from "../ptx/registers.ts";
import { scalarSpellings } from "../ptx/scalar-instructions.ts";
import { dslType, type Scope } from "./scope.ts";

const operators = new Map<OpDefinition, string>([
  [llvm.AddOp, "+"],
  [llvm.SubOp, "-"],
  [llvm.MulOp, "*"],
  [llvm.AndOp, "&"],
  [llvm.OrOp, "|"],
  [llvm.XOrOp, "^"],
  [llvm.ShlOp, "<<"],
  [llvm.AShrOp, ">>"],
  [llvm.FAddOp, "+"],
  [llvm.FSubOp, "-"],
  [llvm.FMulOp, "*"],
  [llvm.FDivOp, "/"],
]);

const relations: Readonly<Record<string, string>> = {
  ...{ eq: "==", ne: "!=", slt: "<", sle: "<=", sgt: ">", sge: ">=" },
  ...{ olt: "<", ole: "<=", ogt: ">", oge: ">=" },
};

/** The functions that a module defines for the LLVM ops that it uses, by name. */
export type Helpers = Map<string, string>;

function predicateOf(op: Operation): string | undefined {
  return (llvm.ICmpOp.match(op) ?? llvm.FCmpOp.match(op))?.predicate;
}

export function helperName(opName: string, predicate?: string): string {
  const name = opName.replace(/^llvm\.(intr\.)?/, "");
  if (predicate) return `${name}_${predicate}`;
  return /^(and|or)$/.test(name) ? `${name}_` : name;
}

function helperFor(op: Operation, helpers: Helpers): string {
  const predicate = predicateOf(op);
  const name = helperName(op.name, predicate);
  const attributes = ["predicate", "is_zero_poison"].filter((key) => key in op.attributes);
  const rest = [
    ...(predicate ? ["Boolean"] : []),
    ...attributes.map((key) => `${key}="${op.attributes[key]}"`),
  ];
  helpers.set(name, `llvm_op(${[`"${op.name}"`, ...rest].join(", ")})`);
  return name;
}

/** What the PTX back end would write for the op, with numbered operands. */
function instructionText(op: Operation): string {
  const operands = op.operands.map(({ type }) => new Value(type));
  const registers = new Registers((value) => value, new Map());
  const names = [...op.results, ...operands].map((value) => registers.of(value));
  const text = scalarSpellings.get(op.definition)?.(op.with({ operands }), registers);
  return String(text).replace(/%\w+/g, (name) => `$${names.indexOf(name)}`);
}

export function scalarExpression(op: Operation, scope: Scope, helpers: Helpers): string {
  const { operands, results } = op;
  const [{ type }] = results;
  const values = operands.map((value) => scope.of(value));
  // The DSL refuses LLVM's float intrinsics, and would fuse a plain product with the sum that follows it.
  const exactProduct = llvm.FMulOp.is(op) && !llvm.allows(op, "contract");
  if (exactProduct || (op.name.startsWith("llvm.intr.") && FloatType.is(type))) {
    const name = `${helperName(op.name)}_${type}`;
    helpers.set(name, `ptx_op("${instructionText(op)}")`);
    return `${name}(${values.join(", ")})`;
  }
  const operator = operators.get(op.definition) ?? relations[predicateOf(op) ?? ""];
  // Python would fold two constants with its own rounding and unbounded integers.
  if (operator && bitWidth(operands[0].type) >= 32 && !operands.every((value) => scope.isConstant(value))) {
    return operands.map((value) => scope.plain(value)).join(` ${operator} `);
  }
  const casts = operands.length === 1 && operands[0].type !== type;
  return `${helperFor(op, helpers)}(${values.join(", ")}${casts ? `, to=${dslType(type)}` : ""})`;
}
