import { coloured } from "./colours.ts";
import { element } from "./dom.ts";
import type { Row } from "./rows.ts";
import { breaksOf, FEWEST_COLUMNS, hangOf } from "./wrapping.ts";

const LINE_HEIGHT = 18;
/** Of `.number` in page.css, with its margin. */
const GUTTER_COLUMNS = 8;
const signs = { kept: " ", added: "+", removed: "-" };

export interface Look {
  /** Rows that came from this line of the source are marked. */
  readonly line: number | undefined;
  readonly query: string;
  /** The row of the match that the search is at. */
  readonly found?: Row;
  readonly wraps: boolean;
}

/** Listings run to tens of thousands of lines, so only the rows in sight exist. */
export class CodeView {
  readonly #sheet = element("div", "sheet");
  /** As wide as a hundred characters. */
  readonly #ruler = element("div", "ruler");
  readonly root = element("div", "code", this.#ruler, this.#sheet);
  #rows: readonly Row[] = [];
  #look: Look = { line: undefined, query: "", wraps: true };
  #columns = Infinity;
  /** Where each row starts, in pixels, and then where the last ends. */
  #tops: number[] = [0];

  constructor(private readonly onPick: (sourceLine: number | undefined) => void) {
    this.root.tabIndex = 0;
    this.root.onscroll = () => this.#paint();
    new ResizeObserver(() => this.show(this.#rows, this.#look)).observe(this.root);
  }

  show(rows: readonly Row[], look: Look): void {
    const [top] = this.#visibleRange();
    const within = this.root.scrollTop - this.#tops[top];
    this.#rows = rows;
    this.#look = look;
    const fitting = Math.floor((100 * this.root.clientWidth) / this.#ruler.getBoundingClientRect().width);
    this.#columns =
      look.wraps && fitting > 0 ? Math.max(FEWEST_COLUMNS, fitting - GUTTER_COLUMNS - 1) : Infinity;
    this.#tops = [0];
    for (const [i, row] of rows.entries())
      this.#tops.push(this.#tops[i] + (1 + breaksOf(row.text, this.#columns).length) * LINE_HEIGHT);
    this.#sheet.style.height = `${this.#tops[rows.length]}px`;
    // The same row stays at the top when the wrapping changes.
    this.root.scrollTop = this.#tops[Math.min(top, rows.length)] + within;
    this.#paint();
  }

  /** Scrolls to the first such row, unless one is in sight. */
  reveal(test: (row: Row) => boolean): void {
    const [first, end] = this.#visibleRange();
    if (this.#rows.slice(first + Number(first > 0), end - 1).some(test)) return;
    this.root.scrollTop = this.#tops[Math.max(0, this.#rows.findIndex(test) - 4)];
    this.#paint();
  }

  #visibleRange(): [number, number] {
    const { scrollTop, clientHeight } = this.root;
    const rowAt = (y: number): number =>
      Math.max(
        0,
        this.#tops.findLastIndex((top) => top <= y),
      );
    return [rowAt(scrollTop), rowAt(scrollTop + clientHeight) + 1];
  }

  #rowElement(row: Row): HTMLElement {
    const { change, number, text, origins } = row;
    const breaks = breaksOf(text, this.#columns);
    const body = element("span", "text", ...coloured(text, this.#look.query, breaks));
    const hang = breaks.length > 0 ? hangOf(text, this.#columns) : 0;
    Object.assign(body.style, { paddingLeft: `${hang}ch`, textIndent: `-${hang}ch` });
    const line = element(
      "div",
      `row ${change}`,
      element("span", "number", `${number}${signs[change]}`),
      body,
    );
    line.classList.toggle("selected", origins.includes(this.#look.line ?? 0));
    line.classList.toggle("found", row === this.#look.found);
    // Dragging over text to copy it is not a click.
    line.onclick = () => getSelection()?.isCollapsed && this.onPick(origins[0]);
    return line;
  }

  #paint(): void {
    const [first, end] = this.#visibleRange();
    this.#sheet.style.paddingTop = `${this.#tops[first]}px`;
    this.#sheet.replaceChildren(...this.#rows.slice(first, end).map((row) => this.#rowElement(row)));
  }
}
