# The workstation model on smaller frames, stopped long before it has learned a task.
defaults: [/scale/workstation/control_sac@_here_, _self_]
env_steps: 4000
log_every: 1000
env: {image_size: 48}
evaluation: {every: 2000, episodes: 1}
sac: {strides: [2, 2, 1], filters: taps, shift: 1, random_decisions: 125, updates_per_decision: 1}
by_task:
  cheetah_run: {sac: {updates_per_decision: 0.5}}  # as many updates as cartpole, which repeats actions twice as long
by_method:
  dbc: &wider {sac: {shift: 2}}
  spr: *wider
