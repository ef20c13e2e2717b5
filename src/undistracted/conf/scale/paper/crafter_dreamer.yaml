# The protocol of the Dreamer-CDP paper (section 5 and appendix A.1).
size: 200m
env_steps: 1_000_000
env: {count: 1}
replay: {train_ratio: 32}
optimizer:
  rates: {encoder: 6e-6, dynamics: 4e-4, heads: 4e-5, actor: 4e-5}
