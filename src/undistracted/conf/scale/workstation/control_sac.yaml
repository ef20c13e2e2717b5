# Learns Cartpole Swingup on two cores. Everything here departs from the paper, alike for every method.
size: small
env_steps: 1_000_000
log_every: 10_000
env: {image_size: 64, effects: false, meshes: coarse}
evaluation: {every: 40_000, episodes: 5}
sac:
  strides: [2, 2, 2]
  filters: edges
  latent: 50
  shift: 2
  discount: 0.96
  rate: 1e-3
  auxiliary_rate: 1e-3
  random_decisions: 500
  updates_per_decision: 0.5
runtime: {snapshot_minutes: 5}
by_task:
  cartpole_swingup: {env: {action_repeat: 8}, sac: {updates_per_decision: 1}}  # 125,000 updates, as on cheetah
by_method:
  dbc:
    sac: {units: 256, discount: 0.99, auxiliary_rate: 1e-4}
    replay: {batch_size: 64}
  spr:
    sac: {channels: 32, units: 256, discount: 0.99, auxiliary_rows: 16,
      auxiliary_rate: '${.rate}'}
    replay: {batch_size: 64}
    by_task: {cheetah_run: {sac: {rate: 2e-4}}}
