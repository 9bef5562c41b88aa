/** PTX text with holes for values. Each back end fills the holes in its own way. */

import { bitWidth, i1, type Type, Value } from "../../ir/index.ts";

/** A value in a place where PTX also takes a literal. */
export interface Immediate {
  readonly immediate: Value;
}

export type Piece = string | Value | Immediate;

/** One statement, without its semicolon. */
export type Statement = readonly Piece[];

/** Statements that share scratch registers and labels, each with its own punctuation. */
export interface Scope {
  readonly lines: readonly Statement[];
}

type Hole = Piece | number | Statement | undefined | false;

/** A statement or part of one. Holes that are undefined or false leave nothing. */
export function asm(text: TemplateStringsArray, ...holes: readonly Hole[]): Statement {
  const pieces: Piece[] = [text[0]];
  for (let i = 0; i < holes.length; i++) {
    const hole = holes[i];
    if (typeof hole === "string" || typeof hole === "number") pieces.push(String(hole));
    else if (hole instanceof Value || (hole && "immediate" in hole)) pieces.push(hole);
    else if (hole) pieces.push(...hole);
    pieces.push(text[i + 1]);
  }
  return pieces;
}

export function imm(value: Value): Immediate {
  return { immediate: value };
}

/** `{a, b}` */
export function list(values: readonly Value[]): Statement {
  const pieces: Piece[] = [];
  for (const value of values) pieces.push(pieces.length === 0 ? "{" : ", ", value);
  pieces.push("}");
  return pieces;
}

/** `a`, or `{a, b}` for an instruction with a `.v2` qualifier. */
export function vector(values: readonly Value[]): Statement {
  return values.length === 1 ? values : list(values);
}

/** `[a+16]` */
export function at(address: Value, offset: number = 0): Statement {
  return ["[", address, offset === 0 ? "]" : `+${offset}]`];
}

/** `, a`, for an operand that may be absent. */
export function andAlso(value: Value | undefined): Statement {
  return value ? [", ", value] : [];
}

/** Joins the qualifiers that apply. */
export function opcode(...qualifiers: readonly (string | false | undefined)[]): string {
  return qualifiers.filter(Boolean).join(".");
}

export type RegisterKind = "pred" | "b16" | "b32" | "b64";

/** The register that holds a scalar. Bits above the scalar's own width are arbitrary. */
export function registerKind(type: Type): RegisterKind {
  if (type === i1) return "pred";
  const width = bitWidth(type);
  return width <= 16 ? "b16" : width <= 32 ? "b32" : "b64";
}
