/** Deletes or alters one barrier, wait, commit, fence or count in PTX text. */
import { type Case, simulate } from "../harness/cases.ts";

export interface Statement {
  readonly start: number;
  readonly end: number;
  readonly guard: string;
  readonly opcode: string;
  readonly operands: readonly string[];
}

export interface Mutant {
  readonly statement: Statement;
  readonly line: number;
  readonly change: string;
  readonly ptx: string;
}

/** A cluster barrier's arrival and the wait right after it count as one statement, since half of it is always caught. */
const SYNCHRONISATION =
  /(@!?[%\w]+\s+)?(?<![\w.:%$])((?:bar|barrier|mbarrier|fence|membar|wgmma|tcgen05|cp\.async)\.[\w.:]+)([^;]*);(\s*barrier\.cluster\.wait[\w.]*;)?/g;
const DELETABLE =
  /^(bar|barrier|fence|membar)\.|^mbarrier\.(init|arrive|expect_tx)|commit|wait_group|wait_all|wait::|\.fence|dealloc|^cp\.async\.mbarrier/;

function spelled({ guard, opcode }: Statement, operands: readonly (string | number)[]): string {
  return `${guard}${opcode} ${operands.join(", ")};`;
}

/** The statement with `amount` combined into one operand, which may be a register. */
function adjusted(statement: Statement, index: number, operation: string, amount: number): string {
  const { operands } = statement;
  return `{ .reg .b32 mutated; ${operation} mutated, ${operands[index]}, ${amount}; ${spelled(statement, operands.with(index, "mutated"))} }`;
}

function changesTo(statement: Statement): Record<string, string> {
  const { guard, opcode, operands } = statement;
  const last = operands.length - 1;
  const changes: Record<string, string> = DELETABLE.test(opcode) ? { deleted: "" } : {};
  if (/^mbarrier\.(try|test)_wait/.test(opcode))
    changes.deleted = `${guard}setp.eq.u32 ${operands[0]}, 0, 0;`;
  if (opcode.startsWith("mbarrier.try_wait"))
    changes["tried only once"] = `${spelled(statement, operands)} ${changes.deleted}`;
  if (/_wait.*\.parity/.test(opcode)) changes["parity flipped"] = adjusted(statement, 2, "xor.b32", 1);
  if (opcode.includes("wait_group"))
    changes["one more group pending"] = spelled(statement, [Number(operands[0]) + 1]);
  if (opcode.includes("expect_tx")) {
    changes["16 more bytes"] = adjusted(statement, last, "add.u32", 16);
    changes["half the bytes"] = adjusted(statement, last, "shr.u32", 1);
  }
  if (opcode.startsWith("mbarrier.init")) {
    changes["one more arrival"] = adjusted(statement, 1, "add.u32", 1);
    if (Number(operands[1]) > 1) changes["one fewer arrival"] = adjusted(statement, 1, "sub.u32", 1);
  }
  if (/^bar(rier)?\.(cta\.)?(sync|arrive)/.test(opcode) && operands.length === 2)
    changes["32 more threads"] = adjusted(statement, 1, "add.u32", 32);
  return changes;
}

export function replaced(ptx: string, { start, end }: Statement, text: string): string {
  return ptx.slice(0, start) + text + ptx.slice(start, end).replace(/[^\n]/g, "") + ptx.slice(end);
}

function isExecuted(testCase: Case, statement: Statement): boolean {
  return !simulate(
    { ...testCase, ptx: replaced(testCase.ptx, statement, `${statement.guard}trap;`) },
    { checks: false },
  ).ok;
}

/** Statements that the launch never runs are left alone. */
export function* mutantsOf(testCase: Case): Generator<Mutant> {
  const { ptx } = testCase;
  for (const match of ptx
    .replace(/\/\/.*/g, (comment) => " ".repeat(comment.length))
    .matchAll(SYNCHRONISATION)) {
    const [text, guard = "", opcode, operands] = match;
    const statement = {
      start: match.index,
      end: match.index + text.length,
      guard,
      opcode,
      operands: operands.split(",").map((operand) => operand.trim()),
    };
    const changes = Object.entries(changesTo(statement));
    if (changes.length === 0 || !isExecuted(testCase, statement)) continue;
    const line = ptx.slice(0, match.index).split("\n").length;
    for (const [change, replacement] of changes)
      yield { statement, line, change, ptx: replaced(ptx, statement, replacement) };
  }
}

/** The mutants that one run does not report. A wrong output does not count, nor does a warning that the original has. */
export function survivorsOf(testCase: Case): { mutants: number; survivors: Mutant[] } {
  const original = simulate(testCase);
  if (!original.ok || original.mismatches.length > 0)
    throw new Error(`${testCase.name} fails before it is changed`);
  const warnings = Object.fromEntries(original.diagnostics.map((warning) => [warning.switch, "off"]));
  let mutants = 0;
  const survivors: Mutant[] = [];
  for (const mutant of mutantsOf(testCase)) {
    const [first] = simulate(
      { ...testCase, ptx: mutant.ptx },
      { warnings, stepLimit: 20 * original.steps + 1e6 },
    ).diagnostics;
    if (first?.kind === "syntax" || first?.kind === "unsupported")
      throw new Error(`a mutant of ${testCase.name} is not valid: ${first.message}`);
    mutants++;
    if (!first) survivors.push(mutant);
  }
  return { mutants, survivors };
}
