import { formatMagnitude } from "../../numerics/decimal.ts";

/** C's `printf`, as the device's `vprintf` does it. */

export interface PrintfArguments {
  /** The next argument of that many bytes. */
  integer(bytes: 4 | 8): bigint;
  double(): number;
  string(address: number): string;
}

const SPECIFIER = /%([-+ #0]*)(\d{1,4}|\*)?(?:\.(\d{0,2}|\*))?(hh|h|ll|l|z|t|j|L)?([diuoxXcspfFeEgG%])/g;

/** What goes before any zero padding, and what goes after. */
function convert(
  conversion: string,
  flags: string,
  precision: number | undefined,
  length: string,
  values: PrintfArguments,
): [string, string] {
  const sign = (negative: boolean): string =>
    negative ? "-" : flags.includes("+") ? "+" : flags.includes(" ") ? " " : "";
  if (conversion === "c") return ["", String.fromCharCode(Number(values.integer(4) & 255n))];
  if (conversion === "s") return ["", values.string(Number(values.integer(8))).slice(0, precision)];
  if (conversion === "p") return ["0x", values.integer(8).toString(16)];
  if ("feg".includes(conversion)) {
    const value = values.double();
    return [
      sign(value < 0 || Object.is(value, -0)),
      formatMagnitude(Math.abs(value), conversion, precision ?? 6, flags.includes("#")),
    ];
  }
  const isLong = length !== "" && length[0] !== "h";
  const bits = isLong ? 64 : 32 >> length.length;
  const raw = values.integer(isLong ? 8 : 4);
  const signed = "di".includes(conversion);
  const value = signed ? BigInt.asIntN(bits, raw) : BigInt.asUintN(bits, raw);
  const digits = (value < 0n ? -value : value)
    .toString(conversion === "x" ? 16 : conversion === "o" ? 8 : 10)
    .padStart(precision ?? 1, "0");
  const prefix = flags.includes("#") && value !== 0n ? ({ x: "0x", o: "0" }[conversion] ?? "") : "";
  return [signed ? sign(value < 0n) : prefix, digits];
}

export function formatPrintf(format: string, values: PrintfArguments): string {
  const count = (text: string | undefined, limit: number): number | undefined =>
    text === undefined ? undefined : Math.min(text === "*" ? Number(values.integer(4)) : Number(text), limit);
  return format.replace(
    SPECIFIER,
    (
      _,
      flags: string,
      widthText?: string,
      precisionText?: string,
      length: string = "",
      conversion: string = "%",
    ) => {
      if (conversion === "%") return "%";
      const width = count(widthText, 9999) ?? 0;
      const lower = conversion.toLowerCase();
      const [prefix, body] = convert(lower, flags, count(precisionText, 99), length, values);
      let text = (prefix + body).padStart(width);
      if (flags.includes("-")) text = (prefix + body).padEnd(width);
      else if (flags.includes("0")) text = prefix + body.padStart(width - prefix.length, "0");
      return conversion === lower ? text : text.toUpperCase();
    },
  );
}
