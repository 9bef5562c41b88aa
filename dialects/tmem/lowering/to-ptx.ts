import { threadPass } from "../../tile/support/thread/index.ts";
import { transferPatterns } from "./transfers.ts";

export const tmemToPtxPass = threadPass({
  name: "tmem-to-ptx",
  summary: "Lowers loads and stores of tensor memory to the instructions of one thread.",
  patterns: transferPatterns,
});
