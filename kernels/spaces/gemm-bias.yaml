kernel: gemm_bias
search:
  - {}
  - { tile-to-llvm.multicast: [1, 2], tile-to-llvm.evict-first: [null, 3] }
  - { tileN: 128, warps: 4, tile-to-llvm.ping-pong-tiles: true, tile-to-llvm.multicast: [1, 2] }
  - { tileM: 64, warps: 4, tile-to-llvm.ping-pong-tiles: true }
check: { A: "random:300x592", B: "random:528x592", bias: "random:528", C: "zeros:300x528" }
cases:
  - { A: "random:4096x4096", B: "random:4096x4096", bias: "random:4096", C: "zeros:4096x4096" }
