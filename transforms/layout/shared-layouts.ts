/** Gives each shared buffer the best layout that all the instructions which use it accept. */

import { AllocOp, SharedLayoutAttr, sharedType } from "../../dialects/tile/index.ts";
import { sharedLayoutChoices } from "../../dialects/tile/shared-layout.ts";
import { LayoutNeeds, type SharedNeed } from "../../interfaces/layout-needs.ts";
import { DiagnosticError, type Operation, type Type, type Value } from "../../ir/index.ts";
import type { TensorGraph } from "./tensor-graph.ts";

/** The type, with its layout, of each buffer in the graph's grid. */
export function inferSharedTypes(graph: TensorGraph): Map<Value, Type> {
  const users = new Map<Value, { op: Operation; need: SharedNeed }[]>();
  for (const op of graph.operations) {
    for (const need of LayoutNeeds.of(op)?.shared?.(graph.contextOf(op)) ?? []) {
      users.set(need.buffer, [...(users.get(need.buffer) ?? []), { op, need }]);
    }
  }
  const types = new Map<Value, Type>();
  for (const { op, result } of graph.operations.flatMap((each) => AllocOp.match(each) ?? [])) {
    const { shape, element, layout: pinned } = result.type;
    if (pinned && (!SharedLayoutAttr.is(pinned) || (pinned.slabBytes > 0 && shape.length < 2))) {
      throw new DiagnosticError(
        op.location,
        `${pinned} cannot be the layout of a shared buffer of rank ${shape.length}; expected #tile.shared_layout<slab = ...>, and slabs need two axes`,
      );
    }
    const needs = users.get(result) ?? [];
    const choices = sharedLayoutChoices(result.type);
    const chosen = choices.find((layout) => needs.every(({ need }) => need.objection(layout) === undefined));
    if (!chosen) {
      const hopeless = needs.find(({ need }) => choices.every((layout) => need.objection(layout)));
      if (hopeless)
        throw new DiagnosticError(
          hopeless.op.location,
          `'${hopeless.op.name}' op cannot use ${result.type}: ${hopeless.need.objection(choices[0])}`,
        );
      const notes = choices.flatMap((layout) => {
        const user = needs.find(({ need }) => need.objection(layout));
        return user
          ? [
              {
                location: user.op.location,
                message: `slab = ${layout.slabBytes}${layout.wideChunks ? ", wide" : ""}: ${user.need.objection(layout)}`,
              },
            ]
          : [];
      });
      throw new DiagnosticError(
        op.location,
        `no layout of ${result.type} suits all the ops that use it`,
        notes,
      );
    }
    types.set(
      result,
      sharedType(
        shape,
        element,
        SharedLayoutAttr.get({ slabBytes: chosen.slabBytes, wideChunks: chosen.wideChunks || undefined }),
      ),
    );
  }
  return types;
}
