# Each method's own structure and losses, in small networks. Everything here departs from the papers.
size: small
env_steps: 1_000_000
log_every: 10_000
env: {image_size: 64, effects: false, meshes: coarse}
evaluation: {every: 40_000, episodes: 5}
runtime: {snapshot_minutes: 5}
world:
  deter: 128
  hidden: 128
  stoch: 16
  classes: 16
  depth: 16
  standardise: true
  units: 128
  reward_layers: 2
  kl: {weight: 0.1, free_nats: 1}
replay: {batch_size: 12, batch_length: 10}
pathwise:
  units: 128
  actor_layers: 2
  critic_layers: 2
  horizon: 8
  discount: 0.96
  model_rate: 1e-3
  actor_rate: 3e-4
  critic_rate: 1e-3
  random_steps: 12_000
  first_updates: 1000
  model_first: true
  updates_per_step: 0.05
by_task:
  cartpole_swingup: {env: {action_repeat: 8}}
by_method:
  dreamer_v2: &slow {pathwise: {slow_critic_every: 20}}
  vsg: *slow
  iso_dream: {<<: *slow, world: {iso_dream: {static_frames: 3, blind_steps: 2}}}
  denoised_mdp: {world: {kl: {free_nats: 3}}, pathwise: {actor_rate: 1e-4}}
  tia: {world: {tia: {probe_steps: 5}}}
  tpc:
    world: {tpc: {context_steps: 3}}
    pathwise: {slow_critic_every: 20, start_rows: 12}
    replay: {batch_size: 32}
