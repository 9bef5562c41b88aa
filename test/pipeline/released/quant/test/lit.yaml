name: quant
substitutions:
  "%{quant}": "--load-dialect-plugin=%S/.."
