import { expect, test } from "vitest";
import { inputKinds, tryMutant } from "./mutation.ts";

test.each(Object.keys(inputKinds))("damaged %s input works or is refused", (kind) => {
  const seeds = inputKinds[kind]();
  const outcomes = Array.from({ length: 80 }, (_, seed) => tryMutant(seeds, seed));
  expect(outcomes.filter(({ crash }) => crash)).toEqual([]);
  expect(outcomes.some(({ accepted }) => accepted)).toBe(true);
});
