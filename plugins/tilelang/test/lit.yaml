name: tilelang
substitutions:
  "%{tilelang}": "--load-dialect-plugin=%S/.."
