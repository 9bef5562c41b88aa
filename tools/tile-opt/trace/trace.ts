/** `--trace`: keeps every snapshot of a run, and writes them as one page that needs nothing else. */
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { packageFile } from "../../../backends/package-file.ts";
import { emitPtx } from "../../../backends/ptx/index.ts";
import { type Diagnostic, DiagnosticError, type Operation, renderDiagnostic } from "../../../ir/index.ts";
import { type PassObserver, type PassRun, printPass } from "../../../pass-manager/index.ts";
import { isTargetName, type Target, targets } from "../../../targets/index.ts";
import type { LayoutUse, Listing, Stage, TraceData } from "./data.ts";
import { ListingMaker } from "./listings.ts";
import { LayoutGallery } from "./pictures.ts";
import { timelinePictures } from "./timelines.ts";

/** Without a module, the stage shows the previous one's. */
type Recorded = Omit<Stage, "listing" | "layouts" | "schedule"> & {
  readonly module?: Operation;
  readonly ptx?: string;
};

export class Trace implements PassObserver {
  readonly #stages: Recorded[] = [];
  /** For each module and target: where its stages start. */
  readonly #runs: { readonly first: number; readonly target: Target | undefined }[] = [];
  #diagnostics = "";

  constructor(
    private readonly file: string,
    private readonly source: string,
  ) {}

  started(module: Operation, target: string | undefined): void {
    this.#runs.push({
      first: this.#stages.length,
      target: target && isTargetName(target) ? targets[target] : undefined,
    });
    this.#stages.push({ kind: "input", name: "Input", detail: "The module as parsed", counts: [], module });
  }

  passRan({ step, before, after, failed, milliseconds, statistics, moduleWith }: PassRun): void {
    const counts = [...statistics].sort((a, b) => b[1] - a[1]);
    const module = after && after !== before ? moduleWith(after) : undefined;
    this.#stages.push({
      kind: "pass",
      name: step.pass.name,
      detail: printPass(step),
      milliseconds,
      failed,
      counts,
      module,
    });
  }

  attemptDropped({ message }: DiagnosticError, milliseconds: number): void {
    this.#stages.push({
      kind: "dropped",
      name: "Attempt that did not fit",
      detail: message,
      milliseconds,
      counts: [],
    });
  }

  finished(module: Operation): void {
    const target = this.#runs.at(-1)?.target;
    if (!target) return;
    try {
      const ptx = emitPtx(module, target);
      this.#stages.push({ kind: "ptx", name: "PTX", detail: `PTX for ${target.name}`, counts: [], ptx });
    } catch (error) {
      // A pipeline may stop above the level that has PTX.
      if (!(error instanceof DiagnosticError)) throw error;
    }
  }

  reported(diagnostic: Diagnostic): void {
    this.#diagnostics += renderDiagnostic(diagnostic, (file) =>
      file === this.file ? this.source : undefined,
    );
  }

  #data(): TraceData {
    const maker = new ListingMaker(this.file);
    const listings: Listing[] = [];
    const gallery = new LayoutGallery();
    let layouts: readonly LayoutUse[] = [];
    const stages = this.#stages.map(({ module, ptx, ...stage }, position) => {
      if (module) listings.push(maker.ofModule(module, stage.failed ?? false));
      if (ptx) listings.push(maker.ofPtx(ptx));
      if (module || ptx) layouts = module && !stage.failed ? gallery.usesIn(module) : [];
      const schedule = this.#runs.findLastIndex(({ first }) => first <= position);
      return { ...stage, listing: listings.length - 1, layouts, schedule };
    });
    const schedules = this.#runs.map(({ first, target }, run) => {
      const own = this.#stages.slice(first, this.#runs[run + 1]?.first);
      const snapshots = own.flatMap(({ module, failed }) => (module && !failed ? [module] : []));
      return target ? timelinePictures(snapshots, target, this.file) : [];
    });
    return {
      file: this.file,
      source: this.source.trimEnd().split(/\r?\n/),
      stages,
      listings,
      layouts: gallery.pictures,
      schedules,
      diagnostics: this.#diagnostics,
    };
  }

  /** The user's text reaches the page only inside the base64 of the data. */
  html(): string {
    const asset = (extension: string): string =>
      readFileSync(packageFile(`dist/trace-page.${extension}`), "utf8");
    return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>tile-opt trace</title>
<style>${asset("css")}</style>
<body>
<script id="data" type="text/plain">${gzipSync(JSON.stringify(this.#data())).toString("base64")}</script>
<script type="module">${asset("js")}</script>
</html>
`;
  }
}
