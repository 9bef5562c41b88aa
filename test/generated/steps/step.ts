/** A generated program is a list of steps. Each adds ops, and most give a new tensor. */
import { Dice, type Program, type Tensor } from "../program.ts";
import { output } from "../values.ts";

export type StepKind = (p: Program, dice: Dice, body: Step[]) => Tensor | undefined;

export interface Step {
  kind: StepKind;
  numbers: number[];
  /** For a step that has regions. */
  body: Step[];
}

export function runSteps(p: Program, list: Step[]): void {
  const first = p.tensors.length;
  for (const { kind, numbers, body } of list) {
    const tensor = kind(p, new Dice(numbers), body);
    if (tensor) p.tensors.push(tensor);
  }
  // Nothing else would keep a result alive.
  if (p.counters.length > 0) return;
  for (const [i, tensor] of p.tensors.slice(first).entries()) {
    if (!p.used.has(tensor) || tensor === p.tensors.at(-1))
      output(p, new Dice(list[i % list.length].numbers.toReversed()), tensor);
  }
}

/** Runs steps at the end of a region, and writes out the tensors in scope that nothing has used. */
export function finishWith(p: Program, dice: Dice, list: Step[]): void {
  runSteps(p, list);
  for (const tensor of p.tensors) if (!p.used.has(tensor)) output(p, dice, tensor);
}
