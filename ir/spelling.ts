/** How MLIR spells strings and names. */

const PLAIN_STRING = /^[ !#-[\]-~]*$/;
const BARE_IDENTIFIER = /^[A-Za-z_][\w$.]*$/;

/** A byte that is not part of valid UTF-8 is held as this lone surrogate plus the byte. */
export const RAW_BYTE_BASE = 0xdc00;

function escapeCharacter(character: string): string {
  if (character === "\\") return "\\\\";
  const rawByte = character.charCodeAt(0) - RAW_BYTE_BASE;
  const bytes = rawByte >= 0x80 && rawByte <= 0xff ? [rawByte] : new TextEncoder().encode(character);
  return Array.from(bytes, (byte) => `\\${byte.toString(16).toUpperCase().padStart(2, "0")}`).join("");
}

export function quoteString(text: string): string {
  return PLAIN_STRING.test(text) ? `"${text}"` : `"${text.replace(/[^ !#-[\]-~]/gu, escapeCharacter)}"`;
}

export function keywordOrString(name: string): string {
  return BARE_IDENTIFIER.test(name) ? name : quoteString(name);
}

export function symbolText(name: string): string {
  return `@${keywordOrString(name)}`;
}

/** `1 operand`, `2 operands`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
