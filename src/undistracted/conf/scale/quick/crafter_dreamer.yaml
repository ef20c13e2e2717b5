# Learns within minutes on two cores. Everything here departs from the paper.
size: small
env_steps: 30_000
log_every: 2000
env: {count: 8}
network: {deter: 256, hidden: 128, units: 128, classes: 8, depth: 8, vision: light}
replay: {batch_size: 32, batch_length: 16, train_ratio: 16}
losses: {rew: 30}  # at the paper's weight, a thousand updates teach the reward head only the average reward
behavior: {horizon: 5, start_steps: 6, discount: 0.95, entropy: 1e-2, reward_scale: 10}
optimizer:
  warmup_updates: 100
  rates: {encoder: 3e-5, dynamics: 2e-3, heads: 2e-3, actor: 3e-4}
runtime: {snapshot_minutes: 1}
