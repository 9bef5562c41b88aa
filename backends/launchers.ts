/** The back ends that ship kernels. Each loads its code only when it is asked for. */
import { defineBackend, type EmitContext, type TargetModule } from "../pass-manager/index.ts";
import type { AssembledProgram } from "./plan/source-text.ts";
import { emitPtx } from "./ptx/index.ts";
import { targetOf } from "./target.ts";

async function assembled(
  input: TargetModule,
  backend: string,
  { warn }: EmitContext,
): Promise<AssembledProgram> {
  const [{ buildPlan }, { assemble }] = await Promise.all([
    import("./plan/build.ts"),
    import("./cubin/ptxas.ts"),
  ]);
  const target = targetOf(input, backend);
  const plan = buildPlan(input.module, target.name);
  const ptx = emitPtx(input.module, target);
  const { cubin, warnings } = assemble(ptx, target.name);
  for (const warning of warnings) warn(warning);
  return { plan, ptx, cubin };
}

export const planBackend = defineBackend({
  name: "plan",
  summary: "The launch plan, as JSON: what a host does to call each function.",
  async emit([input]) {
    const { buildPlan } = await import("./plan/build.ts");
    const plan = buildPlan(input.module, targetOf(input, "plan").name);
    return [{ name: "plan.json", contents: `${JSON.stringify(plan, null, 2)}\n` }];
  },
});

export const cubinBackend = defineBackend({
  name: "cubin",
  summary: "Machine code from ptxas. Its spills and performance notes become warnings.",
  emit: async ([input], context) => [
    { name: "kernels.cubin", contents: (await assembled(input, "cubin", context)).cubin },
  ],
});

export const pythonBackend = defineBackend({
  name: "python",
  summary: "A Python module that launches the kernels on PyTorch tensors.",
  manyTargets: true,
  async emit(inputs, context) {
    const { emitPython } = await import("./python/module.ts");
    const programs = await Promise.all(inputs.map((input) => assembled(input, "python", context)));
    return [{ name: "kernels.py", contents: emitPython(programs) }];
  },
});

export const cBackend = defineBackend({
  name: "c",
  summary: "A C header that launches the kernels through the CUDA driver API.",
  manyTargets: true,
  async emit(inputs, context) {
    const { emitC } = await import("./c/header.ts");
    const programs = await Promise.all(inputs.map((input) => assembled(input, "c", context)));
    return [{ name: "kernels.h", contents: emitC(programs) }];
  },
});

export const launcherBackends = [planBackend, cubinBackend, pythonBackend, cBackend];
