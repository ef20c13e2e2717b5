# The workstation model on smaller frames, stopped long before it has learned a task.
defaults: [/scale/workstation/control_pathwise@_here_, _self_]
env_steps: 4000
log_every: 1000
env: {image_size: 48}
evaluation: {every: 2000, episodes: 1}
pathwise: {random_steps: 2000, first_updates: 100, updates_per_step: 0.1}
