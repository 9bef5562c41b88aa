import { threadPass } from "../thread/index.ts";
import { reservationPatterns } from "./reservation.ts";
import { transferPatterns } from "./transfers.ts";

export const tmemToPtxPass = threadPass({
  name: "tmem-to-ptx",
  summary: "Lowers the reservation, loads and stores of tensor memory to the instructions of one thread.",
  patterns: [...transferPatterns, ...reservationPatterns],
});
