# The workstation model, stopped when it has begun to learn.
defaults: [/scale/workstation/crafter_dreamer@_here_, _self_]
env_steps: 60_000
log_every: 2000
runtime: {snapshot_minutes: 1}
