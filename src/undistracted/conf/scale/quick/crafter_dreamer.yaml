# @package _global_
# Learns within minutes on two cores. Everything here departs from the paper.
size: small
env_steps: 30_000
log_every: 2000
env: {count: 8}
network: {deter: 512, hidden: 128, units: 128, classes: 8, depth: 8, vision: light}
replay: {batch_length: 32, train_ratio: 16}
behavior: {horizon: 10, start_steps: 12, entropy: 3e-3, reward_scale: 10}
optimizer:
  warmup_updates: 100
  rates: {encoder: 3e-5, dynamics: 1e-3, heads: 1e-3, actor: 3e-4}
runtime: {snapshot_minutes: 1}
