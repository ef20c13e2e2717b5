# The workstation model, stopped long before it has learned a task.
defaults: [/scale/workstation/control_dreamer@_here_, _self_]
env_steps: 8000
log_every: 1000
evaluation: {every: 4000, episodes: 1}
