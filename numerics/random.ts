/** What random numbers and stochastic rounding mean. */

/** Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3". */
export const philox = {
  rounds: 10,
  multipliers: [0xd2511f53, 0xcd9e8d57],
  keySteps: [0x9e3779b9, 0xbb67ae85],
} as const;

const WORD = 0xffffffffn;

/** Word `offset % 4` of the block for `offset / 4`. Both arguments are unsigned. */
export function philoxBits(seed: bigint, offset: bigint): bigint {
  let keys = [seed & WORD, seed >> 32n];
  let words = [(offset >> 2n) & WORD, offset >> 34n, 0n, 0n];
  for (let round = 0; round < philox.rounds; round++) {
    const [first, second] = philox.multipliers.map((factor, i) => words[2 * i] * BigInt(factor));
    words = [
      (second >> 32n) ^ words[1] ^ keys[0],
      second & WORD,
      (first >> 32n) ^ words[3] ^ keys[1],
      first & WORD,
    ];
    keys = keys.map((key, i) => (key + BigInt(philox.keySteps[i])) & WORD);
  }
  return words[Number(offset & 3n)];
}

/** Of a float type's normal numbers. */
export function precisionOf(type: string): { fractionBits: number; leastExponent: number } {
  const [exponentBits, fractionBits] =
    { f16: [5, 10], bf16: [8, 7] }[type] ?? [...type.matchAll(/[EM](\d)/g)].map(([, bits]) => Number(bits));
  return { fractionBits, leastExponent: 2 - 2 ** (exponentBits - 1) };
}

/** An f32 value, rounded to the precision of `type` but not yet to its range. */
export function roundStochastically(value: number, bits: number, type: string): number {
  if (value === 0 || !Number.isFinite(value)) return value;
  const { fractionBits, leastExponent } = precisionOf(type);
  const scale = 2 ** (23 - fractionBits);
  const lastPlace = 2 ** (Math.max(Math.floor(Math.log2(Math.abs(value))), leastExponent) - fractionBits);
  return (
    Math.sign(value) * Math.floor(Math.abs(value) / lastPlace + (bits & (scale - 1)) / scale) * lastPlace
  );
}
