/** Forms of the video instructions and of lop3 with a predicate, in the notation of scalar-forms.ts. */
import { forms } from "./scalar-forms.ts";

const TYPES = "(u32.u32.u32|u32.s32.u32|s32.s32.s32|s32.u32.s32|s32.s32.s32.sat|s32.u32.s32.sat)";

export const VIDEO_FORMS: Record<string, string[]> = {
  "scalar video": [
    ...forms(`(vadd|vsub|vabsdiff|vmin|vmax).${TYPES} %r0, %r1, %r2;`),
    ...forms(`vsub.${TYPES}.add %r0, (%r1|%r1.h1), %r2.b3, %r3;`),
    ...forms("vset.(u32.u32|s32.u32).(eq|ne|lt|le|gt|ge) %r0, %r1, %r2;"),
    "vset.s32.s32.lt.add %r0, %r1.h1, %r2.b0, %r3;",
  ],
  "video shifts and products": [
    ...forms(
      "(vshl|vshr).(u32.u32.u32|u32.s32.u32|s32.s32.u32|s32.s32.u32.sat).(clamp|wrap) %r0, (%r1|%r1.b1), %c2;",
    ),
    ...forms("vmad.s32.s32.u32(|.po)(|.sat)(|.shr7|.shr15) %r0, %r1, %r2.h1, %r3;"),
    ...forms("vmad.u32.u32.u32(|.po) %r0, %r1, %r2.h1, %r3;"),
    ...forms("vmad.s32.(u32.u32|s32.s32|s32.s32.sat) %r0, (-%r1.h0, %r2, %r3|%r1, %r2.b2, -%r3);"),
  ],
  "SIMD video": [
    ...forms(
      `(vadd|vsub|vavrg|vabsdiff|vmin|vmax)(2|4).(u32.u32.u32|s32.s32.s32|u32.s32.u32)(|.sat|.add) r=rrr`,
    ),
    ...forms("vsub2.s32.s32.u32(.sat|.add) %r0.h1, %r1.h21, %r2.h03, %r3;"),
    ...forms("vsub4.s32.s32.u32(.sat|.add) %r0.b310, %r1.b7205, %r2.b1146, %r3;"),
    ...forms("vset(2|4).(u32.u32|s32.u32).(eq|lt|ge)(|.add) r=rrr"),
    ...forms("vset(2.s32.s32.gt %r0.h0|4.s32.s32.gt %r0.b20), %r1, %r2, %r3;"),
  ],
  "lop3 with a predicate": [
    ...forms("lop3.(or|and).b32 %r5|%p0, %r1, %r2, %r3, 0x80, %p4;"),
    "lop3.or.b32 %r0|%p5, %r1, %r2, %r3, 0x6a, %p4;",
  ],
};
