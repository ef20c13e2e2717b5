# The protocol of the Dreamer-CDP paper (section 5 and appendix A.1).
size: 200m
env_steps: 1_000_000
env: {count: 1}
replay: {train_ratio: 32}
