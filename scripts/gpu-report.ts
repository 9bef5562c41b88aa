/** The report of `check-gpu`, in Markdown. */

/** The part of Vitest's JSON that is read here. */
export interface TestRun {
  readonly testResults: readonly {
    readonly name: string;
    /** Why the file as a whole failed. */
    readonly message: string;
    readonly assertionResults: readonly {
      readonly fullName: string;
      readonly status: string;
      readonly failureMessages: readonly string[];
    }[];
  }[];
}

interface Findings {
  readonly machine: Readonly<Record<string, string>>;
  /** Nothing if Vitest left no results. */
  readonly files: TestRun["testResults"] | undefined;
  readonly bench: { readonly status: number | null; readonly stdout: string; readonly stderr: string };
}

const MOST_FAILURES = 20;
const LINE_LENGTH = 200;
const isModelTest = (file: string): boolean => file.startsWith("test/simulator/tcgen05");

const verbatim = (lines: readonly string[]): string[] =>
  lines.length > 0 ? ["", ...lines.map((line) => `    ${line.slice(0, LINE_LENGTH)}`)] : [];

export function gpuReport({ machine, files = [], bench }: Findings): { text: string; passed: boolean } {
  const tests = files.flatMap(({ name, message, assertionResults }) => [
    ...(message
      ? [{ file: name, fullName: "the whole file", status: "failed", failureMessages: [message] }]
      : []),
    ...assertionResults.map((test) => ({ file: name, ...test })),
  ]);
  const tally = (some: typeof tests): string =>
    [...new Set(some.map(({ status }) => status))]
      .map((status) => `${some.filter((test) => test.status === status).length} ${status}`)
      .join(", ") || "none ran";
  const failures = tests
    .filter(({ status }) => status === "failed")
    .map(
      ({ file, fullName, failureMessages: [message = ""] }) =>
        `${file}: ${fullName}: ${message.split("\n")[0]}`,
    );
  const unlisted = failures.length - MOST_FAILURES;
  const lines = [
    "# tile-opt on a GPU",
    "",
    ...Object.entries(machine).map(([fact, value]) => `- ${fact}: ${value}`),
    `- Tests: ${tally(tests)}`,
    `- Of those, the simulator's tcgen05 model, held to the chip if it has tensor memory: ${tally(tests.filter(({ file }) => isModelTest(file)))}`,
    ...verbatim([...failures.slice(0, MOST_FAILURES), ...(unlisted > 0 ? [`and ${unlisted} more`] : [])]),
    "",
    "## Benchmark",
    "",
    bench.stdout.trim() || "It gave no figures.",
    ...verbatim(bench.status === 0 ? [] : bench.stderr.trim().split("\n").slice(-MOST_FAILURES)),
  ];
  return {
    text: `${lines.join("\n")}\n`,
    passed: tests.length > 0 && failures.length === 0 && bench.status === 0,
  };
}
