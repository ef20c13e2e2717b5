method: vsg
task: cartpole_swingup
background: standard
scale: workstation
size: small
learner: pathwise
seed: 0
env_steps: 40000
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
  every: 10000
  episodes: 5
replay:
  capacity: 5000000
  batch_size: 12
  batch_length: 10
  train_ratio: 32.0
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
world:
  model: single
  cell: sparse
  latent: categorical
  deter: 128
  hidden: 128
  stoch: 16
  classes: 16
  min_std: 0.1
  depth: 16
  activation: elu
  standardise: true
  units: 128
  reward_layers: 2
  reward: 2.0
  kl:
    weight: 0.1
    dyn: 0.8
    rep: 0.2
    free_nats: 1.0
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
  actor: truncated
  units: 128
  actor_layers: 2
  critic_layers: 2
  horizon: 8
  start_rows: 0
  discount: 0.96
  return_lambda: 0.95
  entropy: 0.0001
  exploration: 0.0
  slow_critic_every: 20
  first_action: true
  model_rate: 0.001
  actor_rate: 0.0003
  critic_rate: 0.001
  epsilon: 1.0e-05
  decay: 0.0
  clip: 100.0
  random_steps: 12000
  first_updates: 1000
  model_first: true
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
objectives: {}
viewer_steps: 0
runtime:
  device: auto
  precision: auto
  compile: false
  cuda_graphs: false
  overlap: true
  threads: 1
  snapshot_minutes: 5.0
  keep_snapshot: true
