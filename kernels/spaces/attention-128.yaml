kernel: attention
parameters: { dim: 128, causal: false }
search:
  - {}
  - { tile-to-llvm.persistent: [true, false], tile-to-llvm.ping-pong: [true, false] }
  - { tileN: [96, 160, 176] }
  - { tileM: 192, warps: 12, tileN: [64, 96] }
check:
  {
    Q: "random:1x2x450x128",
    K: "random:1x2x450x128",
    V: "random:1x2x450x128",
    O: "zeros:1x2x450x128",
    scale: 0.1,
  }
cases:
  - {
      Q: "random:4x16x4096x128",
      K: "random:4x16x4096x128",
      V: "random:4x16x4096x128",
      O: "zeros:4x16x4096x128",
      scale: 0.1,
    }
  - {
      Q: "random:1x16x16384x128",
      K: "random:1x16x16384x128",
      V: "random:1x16x16384x128",
      O: "zeros:1x16x16384x128",
      scale: 0.1,
    }
  - {
      Q: "random:16x16x1024x128",
      K: "random:16x16x1024x128",
      V: "random:16x16x1024x128",
      O: "zeros:16x16x1024x128",
      scale: 0.1,
    }
