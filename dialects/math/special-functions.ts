/** Functions that JavaScript's Math lacks, or defines differently from C. */

const erfSeriesLimit = 2;

/** The series of e^(x²)·erf(x), whose terms share one sign, so nothing cancels. */
function erfBySeries(x: number): number {
  let term = x;
  let sum = x;
  for (let n = 1; Math.abs(term) > Math.abs(sum) * 1e-17; n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

/** Laplace's continued fraction, for x at or above `erfSeriesLimit`. */
function erfcByFraction(x: number): number {
  let tail = x;
  for (let n = 80; n > 0; n--) tail = x + n / 2 / tail;
  return Math.exp(-x * x) / Math.sqrt(Math.PI) / tail;
}

export function erf(x: number): number {
  return Math.abs(x) < erfSeriesLimit ? erfBySeries(x) : Math.sign(x) * (1 - erfcByFraction(Math.abs(x)));
}

export function erfc(x: number): number {
  return x < erfSeriesLimit ? 1 - erf(x) : erfcByFraction(x);
}

export function roundHalfAway(x: number): number {
  return Math.sign(x) * Math.round(Math.abs(x));
}

export function roundHalfEven(x: number): number {
  return Math.abs(x % 1) === 0.5 ? 2 * roundHalfAway(x / 2) : roundHalfAway(x);
}

export function copySign(magnitude: number, sign: number): number {
  return sign < 0 || Object.is(sign, -0) ? -Math.abs(magnitude) : Math.abs(magnitude);
}

/** C's `pow`, which gives 1 for 1 to any power and for -1 to an infinite one. */
export function power(base: number, exponent: number): number {
  return base === 1 || (base === -1 && Math.abs(exponent) === Infinity) ? 1 : base ** exponent;
}
