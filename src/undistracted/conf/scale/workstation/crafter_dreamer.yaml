# The paper's budget on one core. Everything else departs from the paper; docs/dreamer.md gives the reasons.
size: small
env_steps: 1_000_000
log_every: 10_000
env: {count: 8}
network: {deter: 512, hidden: 256, units: 256, latents: 16, classes: 16, depth: 8, vision: tiles, reward_from: deter}
replay: {capacity: 300_000, batch_size: 32, batch_length: 16, train_ratio: 20}
losses: {rew: 30, dyn: 5}
behavior: {horizon: 6, start_steps: 6, discount: 0.95, entropy: 3e-3}
optimizer:
  warmup_updates: 100
  rates: {heads: 1e-3, actor: 3e-4}
runtime: {snapshot_minutes: 10}
by_method:
  dreamer_cdp:  # and its ablations
    optimizer: {rates: {encoder: 5e-5, dynamics: 1e-3}}
    objectives: {cdp: {units: 512}}
  mudreamer: {losses: {dyn: 4.75}}  # five times its own
  dreamer_pro: {objectives: {prototypes: {count: 512}}}  # as in its paper, one for each step of a batch
