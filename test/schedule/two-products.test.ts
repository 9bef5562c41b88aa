import { expect, test } from "vitest";
import { checkKernel, checkRewrite } from "../harness/check-kernel.ts";
import { attention, attentionArgs, pinned } from "./programs.ts";

test.each(["sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120"] as const)(
  "causal attention is right on %s",
  (target) => {
    checkKernel(attention(), { target, args: attentionArgs(2, 150), multiprocessors: 2 });
  },
);

test("three warpgroups take turns", () => {
  const { ptx } = checkKernel(attention({ m: 192, warps: 12 }), {
    target: "sm_90a",
    args: attentionArgs(1, 200),
    multiprocessors: 1,
  });
  expect(ptx).toContain("bar.arrive");
});

test("an overlapped loop may run no iteration", () => {
  const passOptions = pinned({ "ping-pong": false });
  const { ptx } = checkKernel(attention({ from: "%late" }), {
    target: "sm_90a",
    passOptions,
    args: attentionArgs(3, 100),
  });
  expect(ptx).toMatch(/wgmma.wait_group.sync.aligned 1/);
});

test("a slot that the last product reads may be read again after it", () => {
  const source = attention().replace(
    "scf.yield %new_acc, %new_max, %new_sum",
    `%corner = tile.get %v[0, 0] : f16
    %wide = arith.extf %corner : f16 to f32
    %size = math.absf %wide : f32
    %extra = tile.splat %size : !column
    %larger = arith.addf %new_sum, %extra : !column
    scf.yield %new_acc, %new_max, %larger`,
  );
  const { ptx } = checkKernel(source, { target: "sm_90a", args: attentionArgs(1, 100) });
  expect(ptx).toMatch(/wgmma.wait_group.sync.aligned 1/);
});

test.each([0.25, -0.25, 0])("a scale of %d gives the same maximum, folded or not", (scale) => {
  expect(
    checkRewrite(attention(), "tile-schedule", attentionArgs(1, 200, scale), { target: "sm_90a" }),
  ).toContain("arith.negf");
});

test("a mask that adds a penalty where it holds is split off too", () => {
  const source = attention({
    mask: "%visible = arith.cmpi ugt, %col, %row : !ints",
    m: 32,
    warps: 2,
  }).replace(
    /%scores = arith.select.*/,
    `%penalty = arith.select %visible, %hidden, %zero : tensor<32x32xi1>, !block
    %scores = arith.addf %scaled, %penalty : !block`,
  );
  const after = checkRewrite(source, "tile-plan-schedule,tile-split-masks", attentionArgs(1, 96), {
    target: "sm_90a",
  });
  expect(after.match(/scf.for/g)).toHaveLength(2);
});

const slidingWindow = `%causal = arith.cmpi sle, %col, %row : !ints
  %reach = arith.addi %col, %window : !ints
  %near = arith.cmpi sgt, %reach, %row : !ints
  %visible = arith.andi %causal, %near : tensor<32x32xi1>`;

test.each([0, 31, 32, 95, 96, 97, 2 ** 31 - 70, -5])(
  "a window of %i hides the same keys in a split loop",
  (width) => {
    const source = attention({ mask: slidingWindow, m: 32, warps: 2 });
    const after = checkRewrite(
      source,
      "tile-plan-schedule,tile-split-masks",
      attentionArgs(1, 192, 0.25, width),
      { target: "sm_90a" },
    );
    expect(after.match(/scf.for/g)).toHaveLength(3);
  },
);
