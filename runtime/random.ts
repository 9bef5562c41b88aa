/** A reproducible stream of N(0, 1) samples: a hashed counter fed to the Box-Muller transform. */
export function normalSampler(seed: number): () => number {
  let counter = mix(seed ^ 0x5bd1e995);
  let spare: number | undefined;
  const uniform = (): number => {
    counter = (counter + 0x9e3779b9) | 0;
    return (mix(counter) + 0.5) / 2 ** 32;
  };
  return () => {
    const kept = spare;
    spare = undefined;
    if (kept !== undefined) return kept;
    const radius = Math.sqrt(-2 * Math.log(uniform()));
    const angle = 2 * Math.PI * uniform();
    spare = radius * Math.sin(angle);
    return radius * Math.cos(angle);
  };
}

function mix(word: number): number {
  const first = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}
