method: random
task: crafter
background: standard
scale: workstation
size: small
learner: random
seed: 0
env_steps: 1000000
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
  sampler: online
objectives: {}
encoder: {}
runtime:
  device: auto
  precision: auto
  compile: null
  cuda_graphs: false
  overlap: true
  threads: 1
  snapshot_minutes: 10.0
  keep_snapshot: true
