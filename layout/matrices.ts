/** Moving a tensor between registers and shared memory as 8x8 matrices, with `ldmatrix` and `stmatrix`. */
import { along, type Digit, replicated, sameDigits, sizeOf, splitAt, without } from "./digits.ts";
import { offsetsOf, type RegisterLayout } from "./registers.ts";

export interface MatrixPlan {
  readonly transpose: boolean;
  /** Each lane addresses the first element of one 16-byte row; each "register" is one instruction. */
  readonly rows: RegisterLayout;
  /** The elements that one instruction moves for a thread, in the order of its words. */
  readonly elements: readonly (readonly number[])[];
}

const MATRICES_PER_INSTRUCTION = [4, 2, 1];

/** How matrix instructions move `layout`, whose axis `inner` is contiguous in memory, if they can. */
export function planMatrices(
  layout: RegisterLayout,
  inner: number,
  elementBytes: number,
): MatrixPlan | undefined {
  const lanes = splitAt(layout.digits.lane, 4);
  if (!lanes || elementBytes > 4) return undefined;
  const [quad, group] = lanes;
  const perWord = 4 / elementBytes;

  // Plain: four lanes share a row, a word each. Transposed: eight lanes share it, an element each.
  const word = along(inner, perWord, 1);
  const others = without(layout.digits.register, word);
  if (others && sameDigits(quad, [along(inner, 4, perWord)]))
    return plan(layout, false, [word], group, others);
  const pair = splitAt(layout.digits.register, 2);
  if (pair && elementBytes === 2 && sameDigits(group, [along(inner, 8, 1)])) {
    return plan(layout, true, pair[0], [...pair[0], ...quad], pair[1]);
  }
  return undefined;
}

function plan(
  layout: RegisterLayout,
  transpose: boolean,
  word: readonly Digit[],
  row: readonly Digit[],
  words: readonly Digit[],
): MatrixPlan {
  const [matrices, instructions] = MATRICES_PER_INSTRUCTION.map((count) => splitAt(words, count)).find(
    Boolean,
  ) ?? [[], words];
  return {
    transpose,
    rows: layout.with({
      register: instructions,
      lane: [...row, ...matrices, replicated(4 / sizeOf(matrices))],
    }),
    elements: offsetsOf([...word, ...matrices], layout.rank),
  };
}
