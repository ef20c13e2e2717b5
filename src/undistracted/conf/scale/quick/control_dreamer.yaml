# The workstation model on smaller frames, stopped long before it has learned a task.
defaults: [/scale/workstation/control_dreamer@_here_, _self_]
env_steps: 8000
log_every: 1000
env: {image_size: 48}
evaluation: {every: 4000, episodes: 1}
replay: {batch_length: 16}
