method: dreamer_cdp
task: crafter
background: standard
scale: workstation
size: small
learner: dreamer
seed: 2
env_steps: 1000000
log_every: 10000
env:
  count: 8
  image_size: 64
  action_repeat: 1
  effects: true
  meshes: stock
  random_scope: clip
videos:
  source: samples
  train: videos/train
  test: videos/test
  clips: 100
  seed: 0
  url: https://s3.amazonaws.com/kinetics/400
evaluation:
  every: 0
  episodes: 10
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
  reward_from: deter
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
world:
  model: single
  cell: standard
  latent: gaussian
  deter: 200
  hidden: 200
  stoch: 30
  classes: 32
  min_std: 0.1
  depth: 32
  activation: relu
  standardise: false
  units: 400
  reward_layers: 2
  reward: 1.0
  kl:
    weight: 1.0
    dyn: 1.0
    rep: 1.0
    free_nats: 3.0
    floor: mean
  gates:
    weight: 0.1
    rate: 0.4
    free_nats: 0.1
  tia:
    adversarial: 20000.0
    solo: 1.5
    probe_steps: 20
  denoised_mdp:
    alpha: 1.0
    beta: 0.125
  iso_dream:
    inverse: 1.0
    static_frames: 10
    blind_steps: 9
  tpc:
    consistency: 0.1
    centring: 0.01
    noise: 0.2
    context_steps: 5
pathwise:
  actor: squashed
  units: 400
  actor_layers: 4
  critic_layers: 3
  horizon: 15
  start_rows: 0
  discount: 0.99
  return_lambda: 0.95
  entropy: 0.0
  exploration: 0.3
  slow_critic_every: 1
  first_action: true
  model_rate: 0.0006
  actor_rate: 8.0e-05
  critic_rate: 8.0e-05
  epsilon: 1.0e-07
  decay: 0.0
  clip: 100.0
  random_steps: 5000
  first_updates: 100
  model_first: false
  updates_per_step: 0.1
sac:
  frames: 3
  channels: 32
  strides:
  - 2
  - 1
  - 1
  - 1
  latent: 250
  stochastic: true
  latent_noise: true
  units: 256
  shift: 0
  shift_alike: true
  discount: 0.99
  rate: 0.0001
  auxiliary_rate: 0.0001
  auxiliary_encoder_factor: 1.0
  auxiliary_rows: 0
  temperature: 0.1
  temperature_rate: 0.0001
  critic_tau: 0.01
  encoder_tau: 0.05
  actor_every: 2
  random_decisions: 1000
  catch_up: true
  updates_per_decision: 1.0
objectives:
  cdp:
    scale: 500.0
    units: 512
viewer_steps: 2
runtime:
  device: auto
  precision: auto
  compile: null
  cuda_graphs: false
  overlap: true
  threads: 1
  snapshot_minutes: 10.0
  keep_snapshot: true
