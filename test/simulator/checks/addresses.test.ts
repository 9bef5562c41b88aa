import { describe } from "vitest";
import { tmemPair, wgmmaPipeline } from "../kernels/tensor-cores.ts";
import { changed, kernel, reports } from "./faults.ts";

describe("addresses", () => {
  reports({
    "past a global buffer": [
      kernel("st.global.b32 [%out+1024], 0;"),
      /error: .*4 bytes at offset 1024 are outside global buffer 'out', which has 1024/,
    ],
    "before a global buffer": [kernel("ld.global.b8 %r0, [%out+-1];"), /error: .*offset -1 are outside/],
    "a carry lost in 32-bit address arithmetic": [
      kernel(
        "mov.b64 {%r0, %r1}, %out; add.u32 %r0, %r0, 512; mov.b64 %d0, {%r0, %r1}; st.global.b32 [%d0], 0;",
      ),
      /error: .*outside global buffer/,
    ],
    "past shared memory": [
      kernel("st.shared.b32 [%s+4096], 0;"),
      /error: .*outside the block's shared memory of 4096 bytes/,
    ],
    "past local memory": [
      kernel(".local .b32 cell; st.local.b32 [cell+16], 0;"),
      /error: .*outside the 16 bytes of local memory/,
    ],
    "a misaligned vector": [
      kernel("st.global.v4.b32 [%out+8], {0, 0, 0, 0};"),
      /error: .*not aligned to 16 bytes/,
    ],
    "an unwritten global buffer": [
      kernel("ld.global.b32 %r0, [%out+4];"),
      /error: uninitialised read: .*byte 4 of global buffer 'out'/,
    ],
    "unwritten shared memory": [
      kernel("st.shared.b16 [%s], 0; bar.sync 0; ld.shared.b32 %r0, [%s];"),
      /error: uninitialised read: .*smem\+2/,
    ],
    "a TMA column that is not a multiple of 16 bytes": [
      changed(wgmmaPipeline, "{%r5, 0}", "{4, 0}"),
      /error: .*innermost coordinate 4 is 8 bytes/,
    ],
    "a descriptor made from an unmasked address": [
      changed(tmemPair, "0xc000401000010000", "0xc000401000014000"),
      /error: .*has reserved bits set/,
    ],
  });
});
