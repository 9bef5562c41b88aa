kernel: gemm
parameters: { type: f8E4M3FN, precision: fast }
search:
  - {}
  - { tile-to-llvm.multicast: [1, 2], tile-to-llvm.evict-first: [null, 2] }
  - { tileM: 256, tileN: 128, tile-to-llvm.multicast-axis: [0, 1] }
  - { tileN: [176, 192, 208, 224, 240] }
  - { tileN: [128, 192], warps: 4, tile-to-llvm.ping-pong-tiles: true, tile-to-llvm.multicast: [1, 2] }
  - { tileN: [64, 128], tile-to-llvm.multicast: [1, 2], tile-to-llvm.evict-first: [null, 1] }
  - tileM: 64
    tileN: 128
    warps: 4
    tile-to-llvm.multicast: 1
    tile-to-llvm.persistent: false
    tile-to-llvm.store-warp: false
    tile-to-llvm.evict-first: [null, "0,1,2"]
  - { tileN: 128, tile-to-llvm.split-k: 0 }
check: { A: "random:300x592", B: "random:528x592", C: "zeros:300x528" }
cases:
  - { A: "random:1024x1024", B: "random:1024x1024", C: "zeros:1024x1024" }
  - { A: "random:2048x2048", B: "random:2048x2048", C: "zeros:2048x2048" }
  - { A: "random:4096x4096", B: "random:4096x4096", C: "zeros:4096x4096" }
  - { A: "random:8192x8192", B: "random:8192x8192", C: "zeros:8192x8192" }
  - { A: "random:4096x4096", B: "random:14336x4096", C: "zeros:4096x14336" }
  - { A: "random:4096x14336", B: "random:4096x14336", C: "zeros:4096x4096" }
  - { A: "random:128x8192", B: "random:8192x8192", C: "zeros:128x8192" }
