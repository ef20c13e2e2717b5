method: depre
task: cartpole_swingup
background: natural
scale: workstation
size: small
learner: sac
seed: 0
env_steps: 160000
log_every: 5000
env:
  count: 1
  image_size: 48
  action_repeat: 8
  effects: false
  random_scope: clip
videos:
  source: samples
  train: videos/train
  test: videos/test
  clips: 100
  seed: 0
  url: https://s3.amazonaws.com/kinetics/400
evaluation:
  every: 20000
  episodes: 5
replay:
  capacity: 150000
  batch_size: 64
  batch_length: 2
  train_ratio: 32
  sampler: episodic
  curious:
    scale: 10000.0
    decay: 0.7
    exponent: 0.7
    epsilon: 0.01
    initial: 100000.0
network:
  deter: 8192
  hidden: 1024
  latents: 32
  classes: 64
  depth: 64
  units: 1024
  blocks: 8
  unimix: 0.01
  vision: full
  posterior_norm: rms
losses:
  dyn: 1.0
  rep: 0.1
  rew: 1.0
  con: 1.0
  policy: 1.0
  value: 1.0
  repval: 0.3
  free_nats: 1.0
  reward_grad: true
  repval_grad: true
behavior:
  horizon: 15
  start_steps: 0
  discount: 0.996996996996997
  return_lambda: 0.95
  entropy: 0.0003
  slow_critic_rate: 0.02
  reward_scale: 1.0
optimizer:
  rates:
    encoder: 4.0e-05
    dynamics: 4.0e-05
    heads: 4.0e-05
    actor: 4.0e-05
  warmup_updates: 1000
  clip: 0.3
  beta1: 0.9
  beta2: 0.999
  epsilon: 1.0e-20
sac:
  frames: 3
  channels: 32
  strides:
  - 2
  - 2
  - 1
  latent: 50
  latent_noise: true
  units: 256
  shift: 2
  discount: 0.99
  rate: 0.001
  auxiliary_rate: 0.001
  temperature: 0.1
  temperature_rate: 0.0001
  critic_tau: 0.01
  encoder_tau: 0.05
  actor_every: 2
  random_decisions: 500
  updates_per_decision: 1
objectives:
  depre:
    ltc: 0.1
    club: 0.01
    rec: 0.01
    nce: 0.01
    ltc_trains: both
    club_trains: both
    units: 256
    decoder_decay: 1.0e-07
viewer_steps: 0
runtime:
  device: auto
  precision: auto
  compile: false
  cuda_graphs: true
  overlap: true
  threads: 1
  snapshot_minutes: 5.0
  keep_snapshot: true
