import { isUtf8 } from "node:buffer";
import { RAW_BYTE_BASE } from "../ir/index.ts";

const ESCAPES: Readonly<Record<string, string>> = { n: "\n", t: "\t", '"': '"', "\\": "\\" };

/** MLIR's strings are bytes. Those that are not UTF-8 are kept apart, so that they print as they came. */
function decodeBytes(bytes: Buffer): string {
  let text = "";
  for (let at = 0; at < bytes.length; ) {
    const length = [1, 2, 3, 4].find((candidate) => isUtf8(bytes.subarray(at, at + candidate)));
    text += length ? bytes.toString("utf8", at, at + length) : String.fromCharCode(RAW_BYTE_BASE + bytes[at]);
    at += length ?? 1;
  }
  return text;
}

/** The value of a literal's contents, or undefined if it holds an unknown escape. */
export function unescapeString(contents: string): string | undefined {
  if (!contents.includes("\\")) return contents;
  let valid = true;
  const value = contents.replace(
    /((?:\\[\da-fA-F]{2})+)|\\(.?)/gs,
    (_match, hex?: string, letter: string = "") => {
      if (hex) return decodeBytes(Buffer.from(hex.replaceAll("\\", ""), "hex"));
      valid &&= letter in ESCAPES;
      return ESCAPES[letter];
    },
  );
  return valid ? value : undefined;
}

/** Just past the string literal that opens at `start`, or undefined if its line ends first. */
export function endOfString(text: string, start: number): number | undefined {
  for (let at = start + 1; at < text.length; at++) {
    const character = text[at];
    if (character === '"') return at + 1;
    if (character === "\n" || character === "\r") break;
    if (character === "\\") at++;
  }
  return undefined;
}

const CLOSERS: Readonly<Record<string, string>> = { "<": ">", "(": ")", "[": "]", "{": "}" };

/** Just past the partner of the bracket at `start`, or undefined if the brackets do not balance. */
export function endOfBrackets(text: string, start: number): number | undefined {
  const open: string[] = [];
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    const isComparison = open.at(-1) === ")" && "<>".includes(character) && text[at + 1] === "=";
    if (character === '"') at = (endOfString(text, at) ?? text.length) - 1;
    else if (isComparison || text.startsWith("->", at)) at++;
    else if (character in CLOSERS) open.push(CLOSERS[character]);
    else if (">)]}".includes(character) && open.pop() !== character) break;
    if (open.length === 0) return at + 1;
  }
  return undefined;
}
