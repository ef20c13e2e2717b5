method: depre
task: cartpole_swingup
background: random
scale: workstation
size: small
learner: sac
seed: 0
env_steps: 120000
log_every: 10000
env:
  count: 1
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
  capacity: 150000
  batch_size: 32
  batch_length: 2
  sampler: episodic
sac:
  frames: 3
  channels: 32
  strides:
  - 2
  - 2
  - 2
  filters: edges
  latent: 50
  stochastic: true
  latent_noise: true
  units: 256
  shift: 2
  shift_alike: true
  discount: 0.96
  rate: 0.001
  auxiliary_rate: 0.001
  auxiliary_encoder_factor: 1.0
  auxiliary_rows: 0
  temperature: 0.1
  temperature_rate: 0.0001
  critic_tau: 0.01
  encoder_tau: 0.05
  actor_every: 2
  random_decisions: 500
  catch_up: true
  updates_per_decision: 1.0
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
encoder: {}
runtime:
  device: auto
  precision: auto
  compile: null
  cuda_graphs: false
  overlap: true
  threads: 0
  snapshot_minutes: 5.0
  keep_snapshot: true
