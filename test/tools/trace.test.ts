import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { findOracle } from "../harness/oracle.ts";

const executablePath = findOracle("chromium", "chromium-browser", "google-chrome");

describe.skipIf(!executablePath)("the trace page (needs Chromium)", () => {
  let folder: string;
  let browser: Browser;
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "trace-"));
    browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  });
  afterAll(async () => {
    await browser.close();
    rmSync(folder, { recursive: true });
  });

  async function open(...args: string[]) {
    const path = join(folder, "trace.html");
    const { status } = spawnSync(process.execPath, ["dist/tile-opt.js", ...args, `--trace=${path}`], {
      stdio: "ignore",
    });
    const page = await browser.newPage({ viewport: { width: 1600, height: 900 } });
    const trouble: string[] = [];
    page.on("pageerror", (error) => trouble.push(error.message));
    page.on("request", (request) => request.url().endsWith("trace.html") || trouble.push(request.url()));
    await page.goto(pathToFileURL(path).href);
    await page.waitForSelector(".source .row");
    return { page, status, trouble, texts: (selector: string) => page.locator(selector).allTextContents() };
  }

  it("follows a source line down to the PTX, and draws layouts", async () => {
    const { page, status, trouble, texts } = await open("examples/gemm.mlir", "--target=sm_90a");
    expect(status).toBe(0);
    await page.locator(".source .row", { hasText: "tile.copy %A" }).click();
    const fromCopy = (await texts(".output .row")).join("\n");
    expect(fromCopy).toContain("cp.async.bulk.tensor");
    expect(fromCopy).not.toContain("wgmma");

    await page.locator(".stage", { hasText: "tile-infer-layouts" }).click();
    expect((await texts(".output .row")).join()).toContain("nvgpu.tma_load");
    await page.getByRole("button", { name: "Layouts", exact: true }).click();
    const accumulator = page.locator("figure", { hasText: "tensor<128x256xf32" }).first();
    // At three pixels to an element, this is row 1, column 2: lane 4 * 1 + 2 / 2.
    await accumulator.locator("canvas").hover({ position: { x: 7, y: 4 } });
    expect(await accumulator.locator(".readout").textContent()).toBe("[1, 2]: warp 0, lane 5, register 0");
    expect(trouble).toEqual([]);
  });

  it("shows what a pass changed and why the run failed, and keeps the user's text as text", async () => {
    const input = join(folder, "in.mlir");
    writeFileSync(
      input,
      `// </script><img src=x onerror=alert(1)>
      func.func @f(%x: i32) -> i32 {
        %0 = arith.subi %x, %x : i32
        %1 = arith.muli %x, %x : i32
        %2 = arith.addi %1, %0 : i32
        return %2 : i32
      }`,
    );
    const { page, texts, trouble } = await open(input, "--canonicalize");
    expect((await texts(".output .removed")).join()).toMatch(/subi.*addi.*return/);
    expect((await texts(".output .kept")).join()).toContain("arith.muli");
    expect(await texts(".output .added")).toEqual([expect.stringContaining("return")]);
    expect(await texts(".count")).toContain("fold arith.subi × 1");
    expect(await page.locator(".source .row").first().textContent()).toContain("</script><img");
    expect(trouble).toEqual([]);

    const failed = await open(input, "--cse", "--canonicalize=max-num-rewrites=1");
    expect(failed.status).toBe(1);
    expect(await failed.texts(".stage.failed.current .name")).toEqual(["canonicalize"]);
    expect((await failed.texts(".diagnostics")).join()).toContain("error: rewriting did not end");
  });
});
