import { element } from "./dom.ts";
import type { Row } from "./rows.ts";

const ROW_HEIGHT = 18;
const signs = { kept: " ", added: "+", removed: "-" };

/** Listings run to tens of thousands of lines, so only the rows in sight exist. */
export class CodeView {
  readonly #sheet = element("div", "sheet");
  readonly root = element("div", "code", this.#sheet);
  #rows: readonly Row[] = [];
  #selected: number | undefined;

  constructor(private readonly onPick: (sourceLine: number | undefined) => void) {
    this.root.tabIndex = 0;
    this.root.onscroll = () => this.#paint();
    new ResizeObserver(() => this.#paint()).observe(this.root);
  }

  /** Marks the rows that came from the `selected` source line. */
  show(rows: readonly Row[], selected: number | undefined): void {
    this.#rows = rows;
    this.#selected = selected;
    this.#sheet.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.#paint();
  }

  /** Scrolls to the first such row, unless one is in sight. */
  reveal(test: (row: Row) => boolean): void {
    if (this.#rows.slice(...this.#visibleRange()).some(test)) return;
    this.root.scrollTop = Math.max(0, this.#rows.findIndex(test) - 4) * ROW_HEIGHT;
    this.#paint();
  }

  #visibleRange(): [number, number] {
    const { scrollTop, clientHeight } = this.root;
    return [Math.floor(scrollTop / ROW_HEIGHT), Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT)];
  }

  #paint(): void {
    const [first, end] = this.#visibleRange();
    const lines = this.#rows.slice(first, end).map(({ change, number, text, origins }) => {
      const line = element(
        "div",
        `row ${change}`,
        element("span", "number", `${number}${signs[change]}`),
        text,
      );
      line.classList.toggle("selected", origins.includes(this.#selected ?? 0));
      // Dragging over text to copy it is not a click.
      line.onclick = () => getSelection()?.isCollapsed && this.onPick(origins[0]);
      return line;
    });
    this.#sheet.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.#sheet.replaceChildren(...lines);
  }
}
