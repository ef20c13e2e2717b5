method: dreamer_cdp
task: crafter
background: standard
scale: workstation
size: small
learner: dreamer
seed: 1
env_steps: 300000
log_every: 10000
env:
  count: 8
  image_size: 64
  action_repeat: 1
  effects: true
  meshes: stock
  random_scope: clip
  colour_jitter: 0.0
  camera_jitter: 0.0
evaluation:
  every: 0
  episodes: 10
  max_decisions: 10000
replay:
  capacity: 300000
  batch_size: 32
  batch_length: 16
  train_ratio: 20.0
  sampler: online
  curious:
    scale: 10000.0
    decay: 0.7
    exponent: 0.7
    epsilon: 0.01
    initial: 100000.0
network:
  deter: 512
  hidden: 256
  latents: 16
  classes: 16
  depth: 8
  units: 256
  blocks: 8
  unimix: 0.01
  vision: tiles
  reward_from: state
  posterior_norm: rms
losses:
  dyn: 5.0
  rep: 0.1
  rew: 30.0
  con: 1.0
  policy: 1.0
  value: 1.0
  repval: 0.3
  free_nats: 1.0
  reward_grad: true
  repval_grad: true
behavior:
  horizon: 6
  start_steps: 6
  discount: 0.95
  return_lambda: 0.95
  entropy: 0.003
  slow_critic_rate: 0.02
  reward_scale: 1.0
optimizer:
  rates:
    encoder: 5.0e-05
    dynamics: 0.001
    heads: 0.001
    actor: 0.0003
  warmup_updates: 100
  clip: 0.3
  beta1: 0.9
  beta2: 0.999
  epsilon: 1.0e-20
objectives:
  cdp:
    scale: 500.0
    units: 512
encoder: {}
viewer_steps: 0
runtime:
  device: auto
  precision: auto
  compile: null
  cuda_graphs: false
  overlap: true
  threads: 0
  snapshot_minutes: 10.0
  keep_snapshot: true
