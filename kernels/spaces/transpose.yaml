kernel: transpose
search:
  - {}
  - { tileM: [64, 128, 256], tileN: [64, 128], warps: [4, 8] }
check: { A: "random:264x520", B: "zeros:520x264" }
cases:
  - { A: "random:16384x8192", B: "zeros:8192x16384" }
