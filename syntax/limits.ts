/** Input beyond these limits is refused with a located error. */

/** Regions, types, attributes and locations inside one another. Every tree walk recurses this deep. */
export const MAX_NESTING = 400;

/** Characters in one type or attribute once its aliases are expanded. */
export const MAX_SPELLING = 2 ** 26;

/** Results in one `%name:N` group. */
export const MAX_RESULT_GROUP = 2 ** 20;

/** MLIR's limit. */
export const MAX_INTEGER_WIDTH = 2 ** 24 - 1;
