/**
 * Why a mutant that nothing reports is still a right kernel. The rules read the PTX around the statement, and know
 * nothing of the checker. Survivors that no rule covers are explained one by one in explanations.ts.
 */
import type { Mutant } from "./mutants.ts";

const MEMORY =
  /^(?:@!?\S+\s+)?(?:bar|mbarrier|fence|wgmma\.mma|tcgen05|cp\.|ldmatrix|stmatrix|atom|red\.|(?:ld|st)\.(?!global|param|local))/;
const CONTROL = /\b(?:bra|brx|ret|exit)\b|^[$\w]+:(?!:)/;

/** The statements that use shared or tensor memory, or branch. An mbarrier's spin loop counts as its wait alone. */
function effects(ptx: string): string[] {
  const statements = ptx
    .replace(/\/\/.*|^\s*\.loc.*/gm, "")
    .replace(/\bwaitLoop:|@!complete bra\.uni waitLoop/g, "")
    .split(/[;{}]|(?<=^[$\w]+:)\s/m);
  return statements
    .map((statement) => statement.trim().replace(/\s+/g, " "))
    .filter((statement) => MEMORY.test(statement) || CONTROL.test(statement));
}

/** What lies between the statement and the first one that `twin` accepts, if no branch or label comes first. */
function upTo(statements: readonly string[], twin: (statement: string) => boolean): string[] | undefined {
  const end = statements.findIndex((statement) => twin(statement) || CONTROL.test(statement));
  return end >= 0 && twin(statements[end]) ? statements.slice(0, end) : undefined;
}

const BOOKKEEPING =
  /^@\S+ (mbarrier\.(init|inval|arrive\.expect_tx)|cp\.async\.bulk\.tensor|tcgen05\.relinquish)/;

export function redundancyOf(ptx: string, { statement, change }: Mutant): string | undefined {
  if (change !== "deleted") return undefined;
  const text = ptx.slice(statement.start, statement.end - 1).replace(/\s+/g, " ");
  const sides = [effects(ptx.slice(0, statement.start)).reverse(), effects(ptx.slice(statement.end))];
  const [before, after] = sides.map((side) => upTo(side, (other) => other === text));
  const { opcode } = statement;
  if (/^(bar|fence)/.test(opcode) && (before?.length === 0 || after?.length === 0))
    return "its twin is next to it, with no access between them";
  if (
    /^bar/.test(opcode) &&
    [before, after].every((side) => side?.every((other) => BOOKKEEPING.test(other)))
  ) {
    return "up to the same barrier on either side, only one thread acts, on mbarriers and TMA";
  }
  if (
    opcode.startsWith("tcgen05.wait") &&
    after?.every((other) => /^(@\S+ )?(bar|tcgen05\.(ld|st|wait))/.test(other))
  ) {
    return "the same wait follows, with only the warp's own moves, of other cells, and barriers in between";
  }
  if (
    opcode.startsWith("tcgen05.fence::before") &&
    /tcgen05\.commit/.test(sides[1].find((other) => !/^bar/.test(other)) ?? "")
  )
    return "a commit, which implies the fence, follows the barrier";
  if (opcode.startsWith("fence.mbarrier_init")) {
    const next =
      sides[1].find((other) => /\b(bar|barrier)\.(sync|cluster)|fence\.mbarrier_init/.test(other)) ?? "";
    if (next.includes("fence")) return "the same fence follows before any barrier";
    if (!next.includes(".relaxed")) return "the barrier that follows releases the init by itself";
  }
  return undefined;
}
