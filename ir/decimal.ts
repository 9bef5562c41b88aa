/** Decimal text for binary floats, digit for digit as MLIR writes it. */

/** digits * 10 ** exponent */
export interface Decimal {
  readonly negative: boolean;
  readonly digits: bigint;
  readonly exponent: number;
}

export function parseDecimal(literal: string): Decimal {
  const [mantissa, power = "0"] = literal.replace("-", (sign, at) => (at === 0 ? "" : sign)).split(/e/i);
  const [whole, fraction = ""] = mantissa.split(".");
  return {
    negative: literal[0] === "-",
    digits: BigInt(whole + fraction),
    exponent: Number(power) - fraction.length,
  };
}

/** 59/196 is just under log10(2). */
const DIGITS_PER_BIT = 59 / 196;

/**
 * At most `precision` digits with no trailing zero, and their power of ten. MLIR first cuts off the
 * digits that are surely surplus, and only then rounds half up, so the last digit may be one too low.
 */
function leadingDigits(significand: bigint, binaryExponent: number, precision: number): [string, number] {
  let [value, exponent] = [significand, binaryExponent];
  for (; exponent < 0 && (value & 1n) === 0n; exponent++) value >>= 1n;
  value = exponent > 0 ? value << BigInt(exponent) : value * 5n ** BigInt(-exponent);
  exponent = Math.min(exponent, 0);

  const surplusBits = value.toString(2).length - Math.ceil(precision / DIGITS_PER_BIT);
  const cut = Math.max(0, Math.floor(surplusBits * DIGITS_PER_BIT));
  let digits = (value / 10n ** BigInt(cut)).toString();
  exponent += cut;
  if (digits.length > precision) {
    exponent += digits.length - precision;
    digits = (BigInt(digits.slice(0, precision)) + (digits[precision] >= "5" ? 1n : 0n)).toString();
  }
  const trimmed = digits.replace(/0+$/, "");
  return [trimmed, exponent + digits.length - trimmed.length];
}

const SHORT_PRECISION = 6;
/** A plain decimal may hold this many zeros that only place the point. */
const MOST_PADDING = 3;

/** significand * 2 ** exponent, as `1.500000e+00` (`short`), or with up to `precision` digits. */
export function decimalText(
  negative: boolean,
  significand: bigint,
  binaryExponent: number,
  precision: number | "short",
): string {
  const sign = negative ? "-" : "";
  if (significand === 0n) return `${sign}0.000000e+00`;
  const [digits, exponent] = leadingDigits(
    significand,
    binaryExponent,
    precision === "short" ? SHORT_PRECISION : precision,
  );
  const leading = exponent + digits.length - 1;
  const power = (width: number): string =>
    (leading < 0 ? "-" : "+") + String(Math.abs(leading)).padStart(width, "0");
  if (precision === "short")
    return `${sign}${digits[0]}.${digits.slice(1).padEnd(SHORT_PRECISION, "0")}e${power(2)}`;

  const scientific =
    exponent >= 0 ? exponent > MOST_PADDING || leading >= precision : -leading > MOST_PADDING;
  if (scientific) return `${sign}${digits[0]}.${digits.slice(1) || "0"}E${power(1)}`;
  if (exponent >= 0) return sign + digits + "0".repeat(exponent);
  if (leading < 0) return `${sign}0.${"0".repeat(-leading - 1)}${digits}`;
  return `${sign}${digits.slice(0, leading + 1)}.${digits.slice(leading + 1)}`;
}
