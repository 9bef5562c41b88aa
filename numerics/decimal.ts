/** Floats as the text that C's `printf` makes of them. */

/** The digits of `value * 10 ** scale`, rounded to the nearest integer with ties to even. */
function scaledDigits(value: number, scale: number): string {
  let halvings = 0;
  let whole = value;
  for (; !Number.isInteger(whole); halvings++) whole *= 2;
  const numerator = BigInt(whole) * 10n ** BigInt(Math.max(scale, 0));
  const denominator = 2n ** BigInt(halvings) * 10n ** BigInt(Math.max(-scale, 0));
  const quotient = numerator / denominator;
  const twiceRest = 2n * (numerator % denominator);
  return `${twiceRest > denominator || (twiceRest === denominator && quotient & 1n) ? quotient + 1n : quotient}`;
}

function fixed(value: number, precision: number): string {
  const digits = scaledDigits(value, precision).padStart(precision + 1, "0");
  return precision === 0 ? digits : `${digits.slice(0, -precision)}.${digits.slice(-precision)}`;
}

function scientific(value: number, precision: number): [mantissa: string, exponent: number] {
  let exponent = Number(value.toExponential().split("e")[1]);
  if (scaledDigits(value, precision - exponent).length > precision + 1) exponent++;
  const digits = scaledDigits(value, precision - exponent).padEnd(precision + 1, "0");
  return [precision === 0 ? digits : `${digits[0]}.${digits.slice(1)}`, exponent];
}

export function formatMagnitude(
  value: number,
  conversion: string,
  precision: number,
  keepsZeros: boolean,
): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "nan" : "inf";
  if (conversion === "f") return fixed(value, precision);
  const significant = conversion === "e" ? precision + 1 : Math.max(precision, 1);
  const [mantissa, exponent] = scientific(value, significant - 1);
  const trim = (text: string): string =>
    conversion === "g" && !keepsZeros && text.includes(".") ? text.replace(/\.?0*$/, "") : text;
  if (conversion === "g" && exponent >= -4 && exponent < significant)
    return trim(fixed(value, significant - 1 - exponent));
  return `${trim(mantissa)}e${exponent < 0 ? "-" : "+"}${`${Math.abs(exponent)}`.padStart(2, "0")}`;
}
