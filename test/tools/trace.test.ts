import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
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
    // At two pixels to an element, this is row 1, column 2: lane 4 * 1 + 2 / 2.
    await accumulator.locator("canvas").hover({ position: { x: 5, y: 3 } });
    expect(await accumulator.locator(".readout").textContent()).toBe("[1, 2]: warp 0, lane 5, register 0");

    await page.getByRole("button", { name: "Schedule", exact: true }).click();
    const loop = page.locator(".timeline", { hasText: "loop at line 13" });
    const lane = (role: string, unit: string) =>
      loop.locator(".role", { hasText: role }).locator(".lane", { hasText: unit });
    // 2 * 128 * 256 * 64 FLOP, at 4,096 for each cycle.
    const mma = lane("warps 0 to 8", "tensor cores").locator(".bar");
    expect(await mma.getAttribute("title")).toBe(
      "nvgpu.wgmma, line 16: tensor cores for 1024 cycles, from cycle 0",
    );
    expect(await lane("warps 8 to 9", "L2").locator(".bar").allTextContents()).toEqual([
      "tma_load",
      "tma_load",
    ]);
    await mma.click();
    expect(await texts(".source .selected")).toEqual([expect.stringContaining("tile.gemm")]);
    expect(trouble).toEqual([]);
  });

  it("colours, wraps and searches lines that are out of sight", async () => {
    const { page, trouble, texts } = await open("examples/gemm.mlir", "--target=sm_90a");
    const colourOf = (selector: string) =>
      page
        .locator(selector)
        .first()
        .evaluate((node) => getComputedStyle(node).color);
    const kinds = ["op", "value", "type", "number", "comment"];
    expect(new Set(await Promise.all(kinds.map((kind) => colourOf(`.source .token-${kind}`)))).size).toBe(
      kinds.length,
    );
    expect(await texts(".source .token-op")).toContain("tile.gemm");

    expect((await texts(".output .row")).join()).not.toContain("wgmma.mma_async");
    await page.keyboard.press("/");
    await page.keyboard.type("WGMMA.mma_async");
    await page.keyboard.press("Shift+Enter");
    expect((await texts(".tally"))[0]).toMatch(/^(\d+) of \1$/);
    expect(await texts(".output .found .match")).toEqual(["wgmma.mma_async"]);
    const sizes = () =>
      page.locator(".output .code").evaluate((view) => ({
        overflows: view.scrollWidth > view.clientWidth,
        lines: view.querySelector(".found").clientHeight / 18,
      }));
    const wrapped = await sizes();
    expect([wrapped.overflows, wrapped.lines > 5]).toEqual([false, true]);
    await page.getByLabel("Wrap").uncheck();
    expect(await sizes()).toEqual({ overflows: true, lines: 1 });
    expect(trouble).toEqual([]);
  });

  it("draws the layouts of the selected stage, and of no other stage or attempt", async () => {
    const input = join(folder, "two.mlir");
    const gemm = readFileSync("examples/gemm.mlir", "utf8");
    writeFileSync(input, `${gemm}// -----\n${gemm.replaceAll("256", "32")}`);
    const { page, texts } = await open(input, "--split-input-file", "--tile-infer-layouts");
    await page.getByRole("button", { name: "Layouts", exact: true }).click();
    const buffersAt = async (stage: number) => {
      await page.locator(".stage").nth(stage).click();
      return (await texts("figcaption")).flatMap((text) => /^%b : !tile.shared<\w+/.exec(text) ?? []);
    };
    expect(await buffersAt(1)).toEqual(["%b : !tile.shared<256x64xbf16"]);
    expect(await buffersAt(2)).toEqual([]);
    expect(await buffersAt(3)).toEqual(["%b : !tile.shared<32x64xbf16"]);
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
