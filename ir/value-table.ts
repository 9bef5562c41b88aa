import type { Value } from "./operation.ts";

const PAGE_SIZE = 128;
const BLANK_PAGE: readonly undefined[] = Array.from({ length: PAGE_SIZE }, () => undefined);

/**
 * A `Map` from values, for walks over a whole function. Values that stand close together have close ids, so this
 * keeps pages of neighbours, and most look-ups hash nothing. It cannot be iterated, since no output may depend on ids.
 */
export class ValueTable<T> {
  readonly #pages = new Map<number, (T | undefined)[]>();
  #latestStart = -1;
  #latest: (T | undefined)[] = [];

  get(value: Value): T | undefined {
    const { id } = value;
    const slot = id % PAGE_SIZE;
    if (id - slot !== this.#latestStart) {
      const page = this.#pages.get(id - slot);
      if (page === undefined) return undefined;
      this.#latestStart = id - slot;
      this.#latest = page;
    }
    return this.#latest[slot];
  }

  /** Gives what the value had before. */
  set(value: Value, item: T | undefined): T | undefined {
    const { id } = value;
    const slot = id % PAGE_SIZE;
    if (id - slot !== this.#latestStart) {
      let page = this.#pages.get(id - slot);
      if (page === undefined) {
        page = BLANK_PAGE.slice();
        this.#pages.set(id - slot, page);
      }
      this.#latestStart = id - slot;
      this.#latest = page;
    }
    const before = this.#latest[slot];
    this.#latest[slot] = item;
    return before;
  }
}
