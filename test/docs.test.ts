import { execFileSync } from "node:child_process";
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
function linksOf(text) {
  const prose = text.replace(FENCED, "").replace(/`.*?`/g, "");
  return [...prose.matchAll(/\]\((?!\w+:)([^)#]+)/g)].map(([, path]) => path);
}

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
    expect(linksOf(text).filter((path) => !existsSync(join(dirname(page), path)))).toEqual([]);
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

it("has no link that leaves the installed package", { timeout: 60_000 }, () => {
  const [{ files }] = JSON.parse(
    execFileSync("npm", ["pack", "--dry-run", "--json", "--ignore-scripts"], { encoding: "utf8" }),
  );
  const packed = files.map(({ path }) => path);
  const dead = packed
    .filter((path) => path.endsWith(".md"))
    .flatMap((page) => linksOf(readFileSync(page, "utf8")).map((link) => join(dirname(page), link, ".")))
    .filter((target) => !packed.some((path) => `${path}/`.startsWith(`${target}/`)));
  expect(dead).toEqual([]);
});
