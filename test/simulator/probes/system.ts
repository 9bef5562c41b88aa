/** Special registers and the stack. */
import { kernelCase, moveRegisters, output } from "../harness/cases.ts";
import { wholeOutput } from "./probe.ts";

const probe = (name: string, body: string) =>
  kernelCase({
    name,
    shared: 200,
    buffers: { out: output("u32", 64) },
    body: `st.shared.u8 [%s+1], 0; ${body} ${moveRegisters("out", "%out", 0, 1)}`,
  });

export const systemProbes = [
  ...["%total_smem_size", "%ntid.w"].map((name) => probe(name, `mov.u32 %r0, ${name};`)),
  probe("%current_graph_exec", "mov.u64 %d0, %current_graph_exec; cvt.u32.u64 %r0, %d0;"),
  probe(
    "alloca, stacksave and stackrestore",
    `mad.wide.u32 %d0, %t, 4, 4; alloca.u64 %d1, %d0; st.local.b32 [%d1], %t;
    stacksave.u64 %d3; alloca.u64 %d2, 8, 16; st.local.b32 [%d2], 1000; ld.local.b32 %r1, [%d2]; stackrestore.u64 %d3;
    ld.local.b32 %r0, [%d1]; add.u32 %r0, %r0, %r1;`,
  ),
].map(wholeOutput);
