/** How an op orders the other accesses of its role with those of other roles and blocks. */
import { defineInterface } from "../ir/index.ts";

export interface Ordering {
  /** What the role does after the op sees what was released to it. */
  readonly acquires: boolean;
  /** Whoever acquires the op's write sees what the role did before it. */
  readonly releases: boolean;
}

export const OrdersMemory = defineInterface<Ordering>("OrdersMemory");
