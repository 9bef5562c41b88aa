/** Calls about the program itself: jumps, hints, checks, and functions from outside it. */
import { i1, i32 } from "tile-opt";
import { cf, tile } from "tile-opt/dialects";
import type { Context } from "../context.ts";
import { when } from "../control/branches.ts";
import { read, write } from "../memory/access.ts";
import { advanced, pointee } from "../memory/regions.ts";
import type { Call } from "../tree.ts";
import { Affine } from "../values/affine.ts";
import { all, binary, not, TRUE } from "../values/arithmetic.ts";
import { cast } from "../values/casts.ts";
import { anywhere } from "../values/reductions.ts";
import { mathRules } from "./math.ts";
import type { CallRule, CallRules } from "./rule.ts";

/** Advice to TileLang's passes, and fences that the compiler here places by itself. */
const WITHOUT_EFFECT = [
  "assume",
  "no_set_max_nreg",
  "set_max_nreg",
  "annotate_producer_reg_dealloc",
  "annotate_consumer_reg_alloc",
  "fence_proxy_async",
  "ptx_fence_barrier_init",
  "warpgroup_fence_operand",
  "tcgen05_before_thread_sync",
  "tcgen05_after_thread_sync",
  "prefetch_l1",
  "prefetch_l2",
  "prefetchu_l1",
  "pdl_trigger",
  "pdl_sync",
];

function jump(isBreak: boolean): CallRule {
  return (c) => {
    const { stop, skip } = c.position.jumps ?? c.refuse("this jump stands in no loop that it could leave");
    c.assign(skip, TRUE);
    if (isBreak) c.assign(stop, TRUE);
  };
}

function check(c: Context, { args }: Call): void {
  const fails = anywhere(c, all(c, [not(c, cast(c, c.evaluate(args[0]), i1)), ...c.mask]));
  c.emit(cf.AssertOp, {
    arg: c.condition(not(c, fails)),
    msg: c.tree.string(args[1]) ?? "an assertion of the program failed",
  });
}

function dotOfFourBytes(c: Context, { args }: Call): void {
  const [a, b, sum] = args.slice(1).map((pointer) => pointee(c, pointer));
  const products = [0, 1, 2, 3].map((at) => {
    const [x, y] = [a, b].map((start) => cast(c, read(c, advanced(start, Affine.of(at))), i32));
    return binary(c, "mul", x, y);
  });
  write(
    c,
    sum,
    products.reduce((total, next) => binary(c, "add", total, next), read(c, sum)),
  );
}

function print(c: Context, { args }: Call): void {
  const text = args
    .slice(1)
    .flatMap((arg) => c.tree.string(arg) ?? [])
    .join(" ");
  const data = args.filter((arg) => c.tree.string(arg) === undefined).map((arg) => c.evaluate(arg));
  const running = anywhere(c, all(c, c.mask));
  when(c, running, () => c.emit(tile.PrintOp, { text, values: data.map((datum) => c.held(datum)) }));
}

const external: CallRule = (c, call) => {
  const name = c.tree.string(call.args[0]) ?? "";
  if (name === "DP4A") return dotOfFourBytes(c, call);
  if (name.startsWith("debug_print")) return print(c, call);
  const ofC = [name, name.replace(/f$/, "")].find(
    (candidate) => /^(__)?[a-z]+\d*$/.test(candidate) && Object.hasOwn(mathRules, candidate),
  );
  if (ofC) return mathRules[ofC](c, { ...call, args: call.args.slice(1) });
  return c.refuse(
    `T.${call.name} of '${name}' has no counterpart in tile-opt, which compiles no CUDA source`,
  );
};

const transparent: CallRule = (c, { args }) => c.evaluate(args[0]);

export const programRules: CallRules = {
  ...Object.fromEntries(WITHOUT_EFFECT.map((name) => [name, () => undefined])),
  break_loop: jump(true),
  loop_break: jump(true),
  continue_loop: jump(false),
  likely: transparent,
  ignore_loop_partition: transparent,
  tvm_thread_invariant: transparent,
  __ldg: transparent,
  assert: check,
  device_assert: check,
  device_assert_with_msg: check,
  call_extern: external,
  call_pure_extern: external,
};
