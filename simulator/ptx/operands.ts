/** Parses operands, and folds the constant expressions in them. */
import { floatFromBits } from "../../numerics/index.ts";
import type { Lexer } from "./lexer.ts";
import { failAt } from "./source.ts";
import type { Operand } from "./syntax.ts";

const MAX_LITERAL_LENGTH = 400;

const BINARY: ReadonlyMap<string, readonly [number, (a: bigint, b: bigint) => bigint]> = new Map([
  ["|", [1, (a, b) => a | b]],
  ["^", [2, (a, b) => a ^ b]],
  ["&", [3, (a, b) => a & b]],
  ["<<", [4, (a, b) => a << (b & 63n)]],
  [">>", [4, (a, b) => a >> (b & 63n)]],
  ["+", [5, (a, b) => a + b]],
  ["-", [5, (a, b) => a - b]],
  ["*", [6, (a, b) => a * b]],
  ["/", [6, (a, b) => a / b]],
]);

function integer(value: bigint): Operand {
  return { kind: "integer", value: BigInt.asIntN(64, value) };
}

function parseLiteral(lexer: Lexer): Operand {
  const { site } = lexer;
  const text = lexer.next().replace(/U$/, "");
  if (text.length > MAX_LITERAL_LENGTH) failAt(site, "syntax", "this number is too long");
  if (/^0[fd]/i.test(text)) {
    const width = /^0f/i.test(text) ? 32 : 64;
    if (text.length !== 2 + width / 4)
      failAt(site, "syntax", `'${text}' needs ${width / 4} hexadecimal digits`);
    const bits = BigInt(`0x${text.slice(2)}`);
    return { kind: "float", value: floatFromBits(`f${width}`, bits), bits, width };
  }
  if (/^0[0-7]+$/.test(text)) return integer(BigInt(`0o${text}`));
  if (/^(0[xb]|\d+$)/i.test(text)) return integer(BigInt(text));
  return { kind: "float", value: Number(text), width: 64 };
}

function applyUnary(lexer: Lexer, operator: string, operand: Operand): Operand {
  if (operator === "+") return operand;
  if (operand.kind === "integer") {
    return integer(
      operator === "-" ? -operand.value : operator === "~" ? ~operand.value : BigInt(!operand.value),
    );
  }
  if (operator === "-" && operand.kind === "float")
    return { kind: "float", value: -operand.value, width: operand.width };
  if (operator === "-" && operand.kind === "name") return { kind: "minus", operand };
  if (operator === "!" && operand.kind === "name") return { ...operand, negated: !operand.negated };
  return failAt(lexer.site, "syntax", `'${operator}' does not apply to this operand`);
}

function parsePrimary(lexer: Lexer): Operand {
  if (lexer.at("number")) return parseLiteral(lexer);
  if (lexer.at("word")) {
    const name = lexer.next();
    if (name === "WARP_SZ") return integer(32n);
    // Generic and global addresses are the same here, so generic(x) in an initializer is x.
    if (name === "generic" && lexer.is("(")) return lexer.nested(() => parsePrimary(lexer));
    return { kind: "name", name, negated: false, offset: 0n };
  }
  return lexer.nested((): Operand => {
    if (lexer.accept("{")) return { kind: "list", elements: lexer.list("}", () => parseOperand(lexer)) };
    if (lexer.accept("(")) {
      const inner = parseOperand(lexer);
      lexer.expect(")");
      return inner;
    }
    if (lexer.accept("[")) {
      const base = parseOperand(lexer);
      const coordinates = lexer.accept(",") ? parseOperand(lexer) : undefined;
      lexer.expect("]");
      return { kind: "address", base, coordinates };
    }
    if (!["-", "+", "!", "~"].includes(lexer.text)) lexer.expected("an operand");
    return applyUnary(lexer, lexer.next(), parsePrimary(lexer));
  });
}

export function parseOperand(lexer: Lexer, minimumPrecedence: number = 1): Operand {
  let left = parsePrimary(lexer);
  for (
    let rule = BINARY.get(lexer.text);
    rule && rule[0] >= minimumPrecedence;
    rule = BINARY.get(lexer.text)
  ) {
    const { site } = lexer;
    const operator = lexer.next();
    const right = parseOperand(lexer, rule[0] + 1);
    if (left.kind === "integer" && right.kind === "integer") {
      if (operator === "/" && right.value === 0n) failAt(site, "syntax", "division by zero in a constant");
      left = integer(rule[1](left.value, right.value));
    } else if (left.kind === "name" && right.kind === "integer" && (operator === "+" || operator === "-")) {
      left = { ...left, offset: rule[1](left.offset, right.value) };
    } else if (operator === "|" && right.kind === "name") left = { kind: "pair", first: left, second: right };
    else failAt(site, "syntax", `'${operator}' does not apply to these operands`);
  }
  return left;
}

/** A non-negative integer literal below 2 ** 32. */
export function parseCount(lexer: Lexer): number {
  const { site } = lexer;
  const operand = lexer.at("number") ? parseLiteral(lexer) : lexer.expected("a number");
  if (operand.kind !== "integer" || operand.value >> 32n !== 0n) {
    failAt(site, "syntax", "expected an integer from 0 to 4294967295");
  }
  return Number(operand.value);
}
