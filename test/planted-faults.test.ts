import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { faults } from "../scripts/planted-faults.ts";

test.each(faults)("$name still has one place to be planted", ({ file, right }) => {
  expect(readFileSync(file, "utf8").split(right)).toHaveLength(2);
});
