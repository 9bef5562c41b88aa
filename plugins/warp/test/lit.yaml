name: warp
substitutions:
  "%{warp}": "--load-dialect-plugin=%S/.."
