/** Runs generated programs against the interpreter, counts what they held, and shrinks the ones that fail. */
import fc from "fast-check";
import { DoesNotFitError } from "../../pass-manager/index.ts";
import { type TargetName, targets } from "../../targets/index.ts";
import { checkKernel, gpu, HostTensor } from "../harness/check-kernel.ts";
import { buildProgram, recipes, type Style, styles } from "./generator.ts";
import type { Program } from "./program.ts";

export const MAIN_TARGETS: TargetName[] = ["sm_80", "sm_90a", "sm_100a"];

const FORMS = {
  "mma.sync": /mma\.sync/,
  "wgmma SS": /wgmma\.mma_async[^;]*\}, %/,
  "wgmma RS": /wgmma\.mma_async[^;]*\}, \{/,
  "tcgen05 SS": /tcgen05\.mma[^;[]*\[[^\]]*\], %/,
  "tcgen05 TS": /tcgen05\.mma[^;[]*\[[^\]]*\], \[/,
  "TMA load": /cp\.async\.bulk\.tensor\.\dd\.shared/,
  "TMA store": /cp\.async\.bulk\.tensor\.\dd\.global/,
  "block scales": /block_scale/,
  "mma.sp": /[\s]mma\.sp/,
  "wgmma.sp": /wgmma\.mma_async\.sp/,
  "tcgen05.mma.sp": /tcgen05\.mma\.sp/,
  multicast: /multicast::cluster/,
  "CTA pair": /cta_group::2/,
  setmaxnreg: /setmaxnreg/,
  "cp.async": /cp\.async\.c[ag]/,
};

export const formsIn = (ptx: string) => Object.keys(FORMS).filter((form) => FORMS[form].test(ptx));

export function argumentsOf(program: Program) {
  return Object.fromEntries(
    program.arguments.map((argument, position) => {
      if ("value" in argument) return [argument.name, argument.value];
      const { shape, element, low, high, encode = Number } = argument;
      const noise = (i: number) =>
        (Math.imul(i + 977 * position + 1, 0x9e3779b1) ^ Math.imul(i >> 3, 0x85ebca6b)) >>> 12;
      return [
        argument.name,
        HostTensor.from(element.name, shape, (i) => encode(low + (noise(i) % (high - low + 1)))),
      ];
    }),
  );
}

export class Tally {
  programs = 0;
  compilations = 0;
  onGpu = 0;
  refused = 0;
  /** In how many programs each op, element type and instruction form occurs. */
  readonly counts = new Map<string, number>(Object.keys(FORMS).map((form) => [form, 0]));

  add(features: Iterable<string>): void {
    for (const feature of new Set(features)) this.counts.set(feature, (this.counts.get(feature) ?? 0) + 1);
  }
}

export interface Failure {
  target: TargetName;
  message: string;
  source: string;
  /** Tries another text in the same way, and gives the message if that fails too. */
  retry(source: string): string | undefined;
}

/** Every result is exact, so any difference is a fault. Only a lack of room may be refused. */
function attempt(
  recipe,
  target: TargetName,
  assemble: boolean,
  otherText?: string,
): { ptx?: string; failure?: Failure } {
  const program = buildProgram(recipe, targets[target]);
  const source = otherText ?? program.text();
  const pins = new Map(recipe.pins.map((pin) => pin.split("=")));
  const pipeline = `tile-to-llvm{target=${target}${[...pins].map((pin) => ` ${pin.join("=")}`).join("")}}`;
  try {
    return checkKernel(source, {
      target,
      pipeline,
      meaning: source.replace(/tile\.inline_ptx .* \/\/ means /g, ""),
      args: argumentsOf(program),
      tolerance: { rtol: 0, atol: 0 },
      allowSlowCode: true,
      assemble,
    });
  } catch (error) {
    if (error instanceof DoesNotFitError) return {};
    const scalars = program.arguments.flatMap((argument) =>
      "value" in argument
        ? [`--arg ${argument.name}=${argument.value}`]
        : [`--arg ${argument.name}=random:${argument.shape.join("x")}`],
    );
    const message = error.diagnostics || error.name === "AssertionError" ? error.message : error.stack;
    return {
      failure: {
        target,
        message,
        source: `// tile-run --target=${target} --pass-pipeline='${pipeline}' ${scalars.join(" ")}\n${source}`,
        retry: (text) => attempt(recipe, target, assemble, text).failure?.message,
      },
    };
  }
}

export interface TrialOptions {
  targets?: TargetName[];
  /** Compiles each program for only one of the targets, taking them in turn. */
  rotate?: boolean;
  /** Default: all of them, in turn. */
  styles?: Style[];
  assemble?: boolean;
  shrinkSeconds?: number;
}

const FEATURE =
  /\b(?:tile|scf|math|memref|nvgpu|tmem|tcgen05|pipe|mbarrier|named_barrier)\.\w+|arith\.\w+_extended|(?<=x)(?:bf16|[fi]\d\w*)(?=>)/g;

/** Tries the program of one seed on each target. Gives the first failure, shrunk. */
export function trial(seed: number, tally: Tally, options: TrialOptions = {}): Failure | undefined {
  const { styles: names = Object.keys(styles) as Style[], targets: given = MAIN_TARGETS } = options;
  const { assemble = true, shrinkSeconds = 20 } = options;
  const chips = options.rotate ? [given[Math.floor(seed / names.length) % given.length]] : given;
  const arbitrary = recipes(names[seed % names.length]);
  const [recipe] = fc.sample(arbitrary, { seed, numRuns: 1 });
  const features: string[] = [];
  let refused = false;
  for (const target of chips) {
    const { ptx, failure } = attempt(recipe, target, assemble);
    if (failure) return shrunk(arbitrary, seed, failure, shrinkSeconds);
    tally.compilations++;
    refused ||= ptx === undefined;
    if (ptx)
      features.push(target, ...formsIn(ptx), ...buildProgram(recipe, targets[target]).text().match(FEATURE));
  }
  tally.programs++;
  tally.refused += Number(refused);
  tally.onGpu += Number(!refused && chips.some((target) => gpu?.canRun(targets[target])));
  tally.add(features);
  return undefined;
}

function shrunk(
  arbitrary: ReturnType<typeof recipes>,
  seed: number,
  first: Failure,
  seconds: number,
): Failure {
  let smallest = first;
  const fails = (recipe): boolean => {
    const { failure } = attempt(recipe, first.target, first.message.includes("ptxas"));
    if (failure && failure.source.length <= smallest.source.length) smallest = failure;
    return failure !== undefined;
  };
  if (seconds > 0)
    fc.check(
      fc.property(arbitrary, (recipe) => !fails(recipe)),
      { seed, numRuns: 1, interruptAfterTimeLimit: seconds * 1000 },
    );
  return smallest;
}
