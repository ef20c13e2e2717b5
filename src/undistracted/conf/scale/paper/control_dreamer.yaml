# DreamerV3's published settings for these tasks, under the DePre paper's protocol.
size: 12m
env_steps: 1_000_000
env: {count: 8, image_size: 64}
evaluation: {every: 10_000, episodes: 10}
network: {deter: 2048, hidden: 256, units: 256, classes: 16, depth: 16}
replay: {train_ratio: 512}
