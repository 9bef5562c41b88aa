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
