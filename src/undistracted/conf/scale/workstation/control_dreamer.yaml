# @package _global_
# Crafter's small model on the control tasks. Everything here departs from the papers.
size: small
env_steps: 240_000
log_every: 5000
env: {count: 2, image_size: 48, effects: false}
evaluation: {every: 20_000, episodes: 5}
network: {deter: 256, hidden: 128, units: 128, classes: 8, depth: 8, vision: light}
replay: {batch_size: 32, batch_length: 16, train_ratio: 128}
behavior: {horizon: 10, start_steps: 8, discount: 0.99}
optimizer:
  warmup_updates: 100
  rates: {encoder: 3e-5, dynamics: 1e-3, heads: 1e-3, actor: 3e-4}
runtime: {snapshot_minutes: 5}
by_task:
  cartpole_swingup: {env: {action_repeat: 8}}
