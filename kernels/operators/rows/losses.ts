/** What the two cross-entropy operators share: targets that are ignored or out of range, and the reduction. */
import * as t from "../../../frontend/index.ts";
import { elementTypes, oneOf, type ValuesOf } from "../../definition.ts";
import type { Arguments, Signature } from "../signature.ts";
import { dense, strided } from "../signature.ts";

export const lossParameters = {
  reduction: oneOf(
    ["mean", "sum", "none"],
    "what becomes of the rows' losses; the mean is over those not ignored",
  ),
  lossType: oneOf(["f32", "bf16", "f16"], "the type of the loss and of its gradient"),
};

type LossParameters = ValuesOf<typeof lossParameters>;

const target = dense(["rows"], t.i64, 8);

/** What the forward pass keeps. `counted` is the number of rows that are not ignored. */
function statistics(reduction: LossParameters["reduction"]): Signature {
  return { logSumExp: dense(["rows"], t.f32), counted: reduction === "mean" && dense([1], t.f32) };
}

export function lossSignature({ reduction, lossType }: LossParameters): Signature {
  const loss = dense([reduction === "none" ? "rows" : 1], elementTypes[lossType]);
  return { target, loss, ...statistics(reduction), ignoreIndex: t.i64 };
}

export function lossGradientSignature({ reduction, lossType }: LossParameters): Signature {
  // One gradient serves all rows through a stride of 0.
  return {
    target,
    dLoss: strided(["rows", 1], elementTypes[lossType], 1),
    ...statistics(reduction),
    ignoreIndex: t.i64,
  };
}

/** Zero for an ignored row. A kernel cannot raise an error, so a target that is no class gives NaN. */
export function forTargets(values: t.Expr, targets: t.Expr, classes: t.Expr, ignoreIndex: t.Expr): t.Expr {
  const isClass = targets.unsigned("lt", classes.to(t.i64));
  return targets.eq(ignoreIndex).select(0, isClass.select(values, Number.NaN));
}

/** The gradient of each row's own loss. */
export function rowGradients(
  { tensors, scalars }: Arguments,
  row: t.Expr,
  targets: t.Expr,
  classes: t.Expr,
): t.Expr {
  const [rows] = targets.shape;
  const corner = tensors.dLoss.at(row, 0);
  const gradients = (rows ? corner.sized(rows, 1).load([rows]) : corner.get()).to(t.f32);
  const shares = tensors.counted ? gradients.div(tensors.counted.at(0).get()) : gradients;
  return forTargets(shares, targets, classes, scalars.ignoreIndex);
}

const LOSSES_AT_ONCE = 4096;

/** Has `fill` write each row's loss to a vector, and reduces that in a fixed order. */
export function reduceLosses(
  { reduction }: LossParameters,
  args: Arguments,
  fill: (losses: t.Buffer) => void,
): void {
  const { target, loss, counted } = args.tensors;
  const { rows } = args.sizes;
  const losses = reduction === "none" ? loss : t.workspace([rows], t.f32);
  fill(losses);
  if (reduction === "none") return;
  t.grid({ to: [1], warps: 16 }, () => {
    const zero = t.zeros([LOSSES_AT_ONCE], t.f32);
    const sums = t.loop(
      { to: rows, step: LOSSES_AT_ONCE, carry: { total: zero, count: zero } },
      (row, { total, count }) => {
        const exists = t.iota([LOSSES_AT_ONCE], 0, row).lt(rows.to(t.i32));
        const counts = target.at(row).load([LOSSES_AT_ONCE]).ne(args.scalars.ignoreIndex).and(exists);
        return {
          total: total.add(losses.at(row).load([LOSSES_AT_ONCE])),
          count: count.add(counts.to(t.f32)),
        };
      },
    );
    const total = sums.total.reduce("add");
    const count = counted && sums.count.reduce("add");
    counted?.at(0).set(count);
    loss.at(0).set((count ? total.div(count) : total).to(loss.element));
  });
}
