method: cdp_no_prediction
task: cartpole_swingup
background: natural
scale: workstation
size: small
learner: dreamer
seed: 0
env_steps: 1000000
log_every: 10000
env:
  count: 2
  image_size: 64
  action_repeat: 8
  effects: false
  meshes: coarse
  random_scope: clip
  colour_jitter: 0.0
  camera_jitter: 0.0
videos:
  source: dmc_gb
  train: videos/train
  test: videos/test
  clips: 100
  seed: 0
  url: https://s3.amazonaws.com/kinetics/400
evaluation:
  every: 40000
  episodes: 5
  max_decisions: 10000
replay:
  capacity: 5000000
  batch_size: 16
  batch_length: 8
  train_ratio: 48.0
  sampler: online
  curious:
    scale: 10000.0
    decay: 0.7
    exponent: 0.7
    epsilon: 0.01
    initial: 100000.0
network:
  deter: 256
  hidden: 128
  latents: 8
  classes: 16
  depth: 4
  units: 128
  blocks: 8
  unimix: 0.01
  vision: full
  reward_from: state
  posterior_norm: rms
losses:
  dyn: 5.0
  rep: 0.3
  rew: 300.0
  con: 1.0
  policy: 1.0
  value: 1.0
  repval: 10.0
  free_nats: 1.0
  reward_grad: true
  repval_grad: true
behavior:
  horizon: 10
  start_steps: 8
  discount: 0.96
  return_lambda: 0.95
  entropy: 0.003
  slow_critic_rate: 0.02
  reward_scale: 1.0
optimizer:
  rates:
    encoder: 0.002
    dynamics: 0.001
    heads: 0.001
    actor: 0.0003
  warmup_updates: 100
  clip: 0.3
  beta1: 0.9
  beta2: 0.999
  epsilon: 1.0e-20
objectives: {}
encoder: {}
viewer_steps: 0
runtime:
  device: auto
  precision: auto
  compile: null
  cuda_graphs: false
  overlap: true
  threads: 0
  snapshot_minutes: 5.0
  keep_snapshot: true
