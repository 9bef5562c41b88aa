import { matchesIn } from "./colours.ts";
import { element } from "./dom.ts";
import type { Row } from "./rows.ts";

/** The browser's own search would see only the rows in sight. */
export class SearchBox {
  readonly #input = Object.assign(element("input", ""), {
    type: "search",
    placeholder: "Search (/)",
    ariaLabel: "Search",
  });
  readonly #tally = element("span", "tally");
  readonly root = element("label", "search", this.#tally, this.#input);
  /** How many times the user has stepped forward since typing. */
  #steps = 0;

  constructor(onChange: () => void) {
    this.#input.oninput = () => {
      this.#steps = 0;
      onChange();
    };
    this.#input.onkeydown = ({ key, shiftKey }) => {
      if (key !== "Enter") return;
      this.#steps += shiftKey ? -1 : 1;
      onChange();
    };
    document.addEventListener("keydown", (event) => {
      const asks = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
      if (!asks || event.target === this.#input) return;
      event.preventDefault();
      this.#input.select();
    });
  }

  get query(): string {
    return this.#input.value;
  }

  matches(text: string): boolean {
    return matchesIn(text, this.query).length > 0;
  }

  /** The row that the search is at, among those that match. */
  findIn(rows: readonly Row[]): Row | undefined {
    const matching = this.query ? rows.filter(({ text }) => this.matches(text)) : [];
    const position = ((this.#steps % matching.length) + matching.length) % matching.length;
    this.#tally.textContent = !this.query
      ? ""
      : matching.length > 0
        ? `${position + 1} of ${matching.length}`
        : "no match";
    return matching[position];
  }
}
