kernel: attention
parameters: { dim: 64, causal: false }
search:
  - {}
  - { tile-to-llvm.persistent: [true, false], tile-to-llvm.ping-pong: [true, false] }
  - { tileN: [96, 160, 176, 192, 256] }
  - { tileM: 192, warps: 12, tileN: [128, 192] }
check:
  {
    Q: "random:1x2x450x64",
    K: "random:1x2x450x64",
    V: "random:1x2x450x64",
    O: "zeros:1x2x450x64",
    scale: 0.1,
  }
cases:
  - {
      Q: "random:4x32x4096x64",
      K: "random:4x32x4096x64",
      V: "random:4x32x4096x64",
      O: "zeros:4x32x4096x64",
      scale: 0.1,
    }
