# Learns Cartpole Swingup behind videos. Everything here departs from the papers; docs/dreamer.md gives the reasons.
size: small
env_steps: 1_000_000
log_every: 10_000
env: {count: 2, image_size: 64, effects: false, meshes: coarse}
evaluation: {every: 40_000, episodes: 5}
network: {deter: 256, hidden: 128, units: 128, latents: 8, classes: 16, depth: 4}
replay: {batch_size: 16, batch_length: 8, train_ratio: 48}
losses: {rew: 300, repval: 10, dyn: 5, rep: 0.3}
behavior: {horizon: 10, start_steps: 8, discount: 0.96, entropy: 3e-3}
optimizer:
  warmup_updates: 100
  rates: {heads: 1e-3, actor: 3e-4}
runtime: {snapshot_minutes: 5}
by_task:
  cartpole_swingup: {env: {action_repeat: 8}}
by_method:
  dreamer_cdp: {optimizer: {rates: {encoder: 2e-3, dynamics: 1e-3}}}  # and its ablations
  mudreamer: {losses: {dyn: 0.95, rep: 0.05}}  # its own
