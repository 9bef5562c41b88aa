/** Runs what the docs show. docs/writing-tests.md gives the rules. */
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { loadModule } from "../pipelines/index.ts";
import { escapeRegex } from "../tools/tile-filecheck/posix-regex.ts";
import { userProject } from "./harness/project.ts";

const pages = [".", "docs"].flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name)),
);
const FENCED = /^```(.*)\n([\s\S]*?)^```/gm;
const links = {
  examples: "examples",
  "node_modules/tile-opt": ".",
  "node_modules/.bin": "node_modules/.bin",
};

/** `...` stands for any text; on a line of its own, for any number of lines. */
function outputPattern(shown: string): RegExp {
  const parts = shown.split(/\s*^ *\.\.\.$\s*|\.\.\./m);
  return new RegExp(`^${parts.map(escapeRegex).join("[^]*?")}$`);
}

function isWholeModule(text: string): boolean {
  const starts = /^(?:\/\/.*\n|\n)*(?:func\.func|module|[!#]\w+ =)/.test(text);
  return starts && !text.includes("...") && !text.includes("expected-error");
}

describe.each(pages)("%s", (page) => {
  const text = readFileSync(page, "utf8");
  const blocks = [...text.matchAll(FENCED)].map(([, info, body]) => ({ info, body }));

  it("has links that lead somewhere, and IR that verifies", () => {
    const targets = [
      ...text
        .replace(FENCED, "")
        .replace(/`.*?`/g, "")
        .matchAll(/\]\((?!\w+:)([^)#]+)/g),
    ];
    expect(targets.map(([, path]) => path).filter((path) => !existsSync(join(dirname(page), path)))).toEqual(
      [],
    );
    for (const { info, body } of blocks) {
      if (info === "mlir" && isWholeModule(body)) expect(() => loadModule(body), body).not.toThrow();
    }
  });

  if (!blocks.some(({ info }) => info === "console")) return;
  it("has commands that print what it shows", () => {
    const { write, run } = userProject({}, links);
    for (const { info, body } of blocks) {
      const file = /file=(\S+)/.exec(info)?.[1];
      if (file) write(file, body);
      if (info !== "console") continue;
      expect(body).toMatch(/^\$ /);
      for (const step of body.split(/^\$ /m).slice(1)) {
        const [command, ...lines] = step.trimEnd().split(/(?<!\\)\n/);
        const shown = lines.join("\n").trim();
        const { stdout, status } = run(command);
        expect(status !== 0, `$ ${command}\n${stdout}`).toBe(/\berror\b/.test(shown));
        if (shown) expect(stdout.trim(), command).toMatch(outputPattern(shown));
      }
    }
  });
});
