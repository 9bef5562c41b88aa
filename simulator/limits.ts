/** The simulator's stated limits. Past one comes a refusal that names it. */
export const LIMITS = {
  /** Characters of PTX text. */
  textLength: 64 * 2 ** 20,
  /** Braces or parentheses inside one another, and calls inside one another. */
  nesting: 128,
  /** Instructions of a kernel once its calls are inlined. */
  instructions: 2_000_000,
  /** 32-bit registers and distinct constants that a kernel uses. */
  registers: 500_000,
  localBytesPerThread: 512 * 2 ** 10,
  /** What `alloca` can hand out at once. */
  stackBytesPerThread: 16 * 2 ** 10,
  allocationBytes: 2 ** 32 - 16,
  /** The default number of steps that one cluster may take. */
  steps: 100_000_000,
  blocksPerLaunch: 2 ** 24,
  /** Blocks that run at once when they wait for each other through global memory. */
  residentBlocks: 264,
  /** Times that waiting threads may poll, with nothing else happening, before it counts as a deadlock. */
  idlePolls: 1000,
  /** Unordered reads and atomics that the checker remembers for one address. */
  accessesPerAddress: 64,
  errors: 10,
  /** Characters that a launch may print. */
  output: 16 * 2 ** 20,
} as const;
