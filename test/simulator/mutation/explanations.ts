/** By kernel, and by line or by opcode: the survivors that no general rule covers. Model-labelled, from reading the PTX. */
export const EXPLANATIONS: Record<string, [where: readonly number[] | RegExp, why: string][]> = {};
