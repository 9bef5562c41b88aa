import type { Stage, TraceData } from "../data.ts";
import { CodeView } from "./code-view.ts";
import { button, element } from "./dom.ts";
import { layoutFigure } from "./layout-view.ts";
import { diffRows, plainRows, type Row } from "./rows.ts";

const modes = ["Diff", "Result", "From this line", "Layouts"] as const;
type Mode = (typeof modes)[number];

function timeText({ milliseconds }: Stage): string {
  return milliseconds === undefined ? "" : `${milliseconds.toFixed(1)} ms`;
}

/** Three panes: the stages, the source, and the chosen stage's IR. */
export class Viewer {
  #stage: number;
  #mode: Mode = "Diff";
  #line: number | undefined;
  readonly #stageList = element("nav", "stages");
  readonly #heading = element("header", "");
  readonly #source = new CodeView((line) => this.#pickLine(line, "From this line"));
  readonly #output = new CodeView((line) => this.#pickLine(line, this.#mode));
  readonly #figures = element("div", "figures");
  #figuresDrawn = false;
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
    const outputPane = element("section", "output", this.#heading, this.#output.root, this.#figures);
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
    if (this.#mode === "Layouts") this.#mode = "Diff";
    this.render();
    this.#stageList.querySelector<HTMLElement>(".current")?.focus();
  }

  #pickLine(line: number | undefined, mode: Mode): void {
    this.#line = line;
    this.#mode = mode;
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

  #stageButton(stage: Stage, index: number): HTMLElement {
    const { origins } = this.data.listings[stage.listing];
    const line = this.#line;
    const share = line && this.#changed(index) ? origins.filter((from) => from.includes(line)).length : 0;
    const item = button(
      "stage",
      () => this.#pickStage(index),
      element("span", "name", stage.name),
      element("span", "share", share > 0 ? String(share) : ""),
      element("span", "time", timeText(stage)),
    );
    item.title = share > 0 ? `${share} lines come from line ${line}` : stage.detail;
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
      tab.disabled =
        mode === "Layouts" ? this.data.layouts.length === 0 : mode === "From this line" && !this.#line;
      return tab;
    });
    const counts = stage.counts.map(([name, count]) => element("span", "count", `${name} × ${count}`));
    this.#heading.replaceChildren(
      element("h1", "", stage.detail),
      element("p", "", [timeText(stage), outcome].filter(Boolean).join(", "), ...counts),
      element("div", "tabs", ...tabs),
    );
  }

  render(): void {
    const { source, stages, layouts } = this.data;
    const sourceRows = source.map(
      (text, i): Row => ({ change: "kept", number: i + 1, text, origins: [i + 1] }),
    );
    this.#source.show(sourceRows, this.#line);
    if (this.#line) this.#source.reveal(this.#isSelected);
    if (stages.length === 0) return;
    this.#stageList.replaceChildren(...stages.map((stage, index) => this.#stageButton(stage, index)));
    this.#stageList.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    this.#renderHeading();
    const showsLayouts = this.#mode === "Layouts";
    this.#output.root.hidden = showsLayouts;
    this.#figures.hidden = !showsLayouts;
    if (showsLayouts && !this.#figuresDrawn) this.#figures.append(...layouts.map(layoutFigure));
    this.#figuresDrawn ||= showsLayouts;
    this.#output.show(this.#rows(), this.#line);
    this.#output.reveal(this.#line ? this.#isSelected : (row) => row.change !== "kept");
  }
}
