/** `--trace`: keeps every snapshot of a run, and writes them as one page that needs nothing else. */
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { packageFile } from "../../../backends/package-file.ts";
import { emitPtx } from "../../../backends/ptx/index.ts";
import { type Diagnostic, DiagnosticError, type Operation, renderDiagnostic } from "../../../ir/index.ts";
import { type PassObserver, type PassRun, printPass } from "../../../pass-manager/index.ts";
import { isTargetName, targets } from "../../../targets/index.ts";
import type { Listing, Stage, TraceData } from "./data.ts";
import { ListingMaker } from "./listings.ts";
import { layoutPictures } from "./pictures.ts";

/** Without a module, the stage shows the previous one's. */
type Recorded = Omit<Stage, "listing"> & { readonly module?: Operation; readonly ptx?: string };

export class Trace implements PassObserver {
  readonly #stages: Recorded[] = [];
  #diagnostics = "";

  constructor(
    private readonly file: string,
    private readonly source: string,
  ) {}

  started(module: Operation): void {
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

  finished(module: Operation, target: string | undefined): void {
    if (!target || !isTargetName(target)) return;
    try {
      const ptx = emitPtx(module, targets[target]);
      this.#stages.push({ kind: "ptx", name: "PTX", detail: `PTX for ${target}`, counts: [], ptx });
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
    const stages = this.#stages.map(({ module, ptx, ...stage }) => {
      if (module) listings.push(maker.ofModule(module, stage.failed ?? false));
      if (ptx) listings.push(maker.ofPtx(ptx));
      return { ...stage, listing: listings.length - 1 };
    });
    const layouts = layoutPictures(
      this.#stages.flatMap(({ module, failed }) => (module && !failed ? [module] : [])),
    );
    return {
      file: this.file,
      source: this.source.trimEnd().split(/\r?\n/),
      stages,
      listings,
      layouts,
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
