import type { Listing, Stage, TraceData } from "../data.ts";
import { CodeView } from "./code-view.ts";
import { button, element } from "./dom.ts";
import { layoutFigure } from "./layout-view.ts";
import { diffRows, plainRows, type Row, withoutTabs } from "./rows.ts";
import { SearchBox } from "./search-box.ts";
import { timelineFigure } from "./timeline-view.ts";

const modes = ["Diff", "Result", "From this line", "Layouts", "Schedule"] as const;
type Mode = (typeof modes)[number];

const SCHEDULE_CAVEAT =
  "These are the cost model's cycles for the kernel as finally compiled, with loads from L2. Each role is drawn as if it ran alone and its warps in step: waits for other roles and on mbarriers are left out, and so is ping-pong within a role.";

function timeText({ milliseconds }: Stage): string {
  return milliseconds === undefined ? "" : `${milliseconds.toFixed(1)} ms`;
}

/** Three panes: the stages, the source, and the chosen stage's IR. */
export class Viewer {
  #stage: number;
  #mode: Mode = "Diff";
  #line: number | undefined;
  readonly #stageList = element("nav", "stages");
  readonly #heading = element("div", "");
  readonly #source = new CodeView((line) => this.#pickLine(line, "From this line"));
  readonly #output = new CodeView((line) => this.#pickLine(line, this.#mode));
  readonly #figures = element("div", "figures");
  readonly #search = new SearchBox(() => this.#searchChanged());
  readonly #wraps = Object.assign(element("input", ""), { type: "checkbox", checked: true });
  readonly #tabs = element("div", "tabs");
  readonly root: HTMLElement;

  constructor(private readonly data: TraceData) {
    const failed = data.stages.findIndex((stage) => stage.failed);
    this.#stage = failed >= 0 ? failed : data.stages.length - 1;
    const hint = element("p", "", "Click a line to see what it became.");
    const sourcePane = element(
      "section",
      "source",
      element("header", "", element("h1", "", data.file), hint),
      this.#source.root,
    );
    if (data.diagnostics) sourcePane.append(element("pre", "diagnostics", data.diagnostics));
    this.#wraps.onchange = () => this.render();
    const tools = element(
      "div",
      "tools",
      this.#tabs,
      this.#search.root,
      element("label", "", this.#wraps, "Wrap"),
    );
    const header = element("header", "", this.#heading, tools);
    const outputPane = element("section", "output", header, this.#output.root, this.#figures);
    this.root = element("main", "", this.#stageList, sourcePane, outputPane);
    this.#stageList.onkeydown = (event) => {
      const next = this.#stage + (event.key === "ArrowDown" ? 1 : event.key === "ArrowUp" ? -1 : 0);
      if (next === this.#stage || !data.stages[next]) return;
      event.preventDefault();
      this.#pickStage(next);
    };
  }

  #pickStage(index: number): void {
    this.#stage = index;
    this.render();
    this.#stageList.querySelector<HTMLElement>(".current")?.focus();
  }

  #pickLine(line: number | undefined, mode: Mode): void {
    this.#line = line;
    this.#mode = mode;
    this.render();
  }

  #searchChanged(): void {
    if (this.#mode === "Layouts" || this.#mode === "Schedule") this.#mode = "Result";
    this.render();
  }

  readonly #isSelected = (row: Row): boolean => row.origins.includes(this.#line ?? 0);

  #changed(index: number): boolean {
    const { stages } = this.data;
    return stages[index].listing !== stages[index - 1]?.listing;
  }

  #rows(): Row[] {
    const { stages, listings } = this.data;
    const { kind, listing } = stages[this.#stage];
    if (this.#mode === "Diff" && kind === "pass" && this.#changed(this.#stage)) {
      return diffRows(listings[listing - 1], listings[listing]);
    }
    const rows = plainRows(listings[listing]);
    return this.#mode === "From this line" ? rows.filter(this.#isSelected) : rows;
  }

  /** How many lines match the search, or else come from the selected line. */
  #shareOf({ lines, origins }: Listing): number {
    if (this.#search.query) return lines.filter((text) => this.#search.matches(text)).length;
    return origins.filter((from) => from.includes(this.#line ?? 0)).length;
  }

  #stageButton(stage: Stage, index: number): HTMLElement {
    const share = this.#changed(index) ? this.#shareOf(this.data.listings[stage.listing]) : 0;
    const item = button(
      "stage",
      () => this.#pickStage(index),
      element("span", "name", stage.name),
      element("span", "share", share > 0 ? String(share) : ""),
      element("span", "time", timeText(stage)),
    );
    const meaning = this.#search.query ? "match the search" : `come from line ${this.#line}`;
    item.title = share > 0 ? `${share} lines ${meaning}` : stage.detail;
    item.classList.toggle("current", index === this.#stage);
    item.classList.toggle("idle", !this.#changed(index));
    item.classList.toggle("failed", stage.failed ?? false);
    return item;
  }

  #renderHeading(): void {
    const stage = this.data.stages[this.#stage];
    const outcome = stage.failed
      ? "failed"
      : stage.kind === "pass" && !this.#changed(this.#stage)
        ? "changed nothing"
        : "";
    const tabs = modes.map((mode) => {
      const tab = button(
        mode === this.#mode ? "tab current" : "tab",
        () => this.#pickLine(this.#line, mode),
        mode,
      );
      tab.disabled = mode === "From this line" && !this.#line;
      return tab;
    });
    const counts = stage.counts.map(([name, count]) => element("span", "count", `${name} × ${count}`));
    this.#heading.replaceChildren(
      element("h1", "", stage.detail),
      element("p", "", [timeText(stage), outcome].filter(Boolean).join(", "), ...counts),
    );
    this.#tabs.replaceChildren(...tabs);
  }

  /** Undefined in the modes that show text. */
  #pictures(): HTMLElement[] | undefined {
    const { layouts, schedule } = this.data.stages[this.#stage];
    const orNote = (figures: HTMLElement[], note: string): HTMLElement[] =>
      figures.length > 0 ? figures : [element("p", "note", note)];
    if (this.#mode === "Layouts") {
      const figures = layouts.map(({ picture, values }) => layoutFigure(this.data.layouts[picture], values));
      return orNote(
        figures,
        "No tensor or buffer has a layout at this stage. They get theirs in tile-infer-layouts.",
      );
    }
    if (this.#mode !== "Schedule") return undefined;
    const figures = this.data.schedules[schedule].map((picture) =>
      timelineFigure(picture, this.#line, (line) => this.#pickLine(line, "Schedule")),
    );
    if (figures.length > 0) figures.push(element("p", "note", SCHEDULE_CAVEAT));
    return orNote(figures, "This run scheduled no kernel. That takes a grid and a target.");
  }

  render(): void {
    const { source, stages } = this.data;
    const look = { line: this.#line, query: this.#search.query, wraps: this.#wraps.checked };
    const sourceRows = source.map(
      (text, i): Row => ({ change: "kept", number: i + 1, text: withoutTabs(text), origins: [i + 1] }),
    );
    this.#source.show(sourceRows, look);
    if (this.#line) this.#source.reveal(this.#isSelected);
    if (stages.length === 0) return;
    this.#stageList.replaceChildren(...stages.map((stage, index) => this.#stageButton(stage, index)));
    this.#stageList.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    this.#renderHeading();
    const pictures = this.#pictures();
    this.#output.root.hidden = pictures !== undefined;
    this.#figures.hidden = pictures === undefined;
    this.#figures.replaceChildren(...(pictures ?? []));
    const rows = this.#rows();
    const found = this.#search.findIn(rows);
    this.#output.show(rows, {
      ...look,
      found,
      line: this.#mode === "From this line" ? undefined : this.#line,
    });
    this.#output.reveal(
      found ? (row) => row === found : this.#line ? this.#isSelected : (row) => row.change !== "kept",
    );
  }
}
