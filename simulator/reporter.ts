import {
  type SimDiagnostic,
  type SimDiagnosticKind,
  type SimNote,
  SWITCHES,
  type SwitchLevel,
  type SwitchName,
} from "./diagnostics.ts";
import { LIMITS } from "./limits.ts";
import { locate, type Site, sourceLines } from "./ptx/source.ts";

export interface Finding {
  readonly message: string;
  readonly notes?: readonly SimNote[];
}

/** Collects the findings that a run survives. Each is worded only if it is new. */
export class Reporter {
  readonly diagnostics: SimDiagnostic[] = [];
  errors = 0;
  private readonly levels: Record<SwitchName, SwitchLevel>;
  private readonly reported = new Set<Site | string>();

  constructor(levels: Partial<Record<SwitchName, SwitchLevel>> = {}) {
    this.levels = { ...SWITCHES, ...levels };
  }

  isOff(name: SwitchName): boolean {
    return this.levels[name] === "off";
  }

  add(diagnostic: SimDiagnostic): void {
    this.diagnostics.push(diagnostic);
    if (diagnostic.severity === "error") this.errors++;
  }

  /** An instruction takes part in one error, and so do the copies that unrolling or inlining makes of a source line. */
  error(kind: SimDiagnosticKind, site: Site, other: Site | null, describe: () => Finding): void {
    if (this.errors >= LIMITS.errors || this.reported.has(site) || (other && this.reported.has(other)))
      return;
    this.reported.add(site);
    if (other) this.reported.add(other);
    const source = sourceLines(site);
    if (source.length > 0) {
      const lines = [source, other && sourceLines(other)].map((position) => JSON.stringify(position)).sort();
      const fault = `${kind} ${lines.join()}`;
      if (this.reported.has(fault)) return;
      this.reported.add(fault);
    }
    this.add({ severity: "error", kind, location: locate(site), notes: [], ...describe() });
  }

  /** Reports the first breach of a switchable rule. */
  departure(name: SwitchName, kind: SimDiagnosticKind, site: Site, describe: () => Finding): void {
    const severity = this.levels[name];
    if (severity === "off" || this.reported.has(name)) return;
    this.reported.add(name);
    this.add({ severity, kind, location: locate(site), notes: [], switch: name, ...describe() });
  }
}
