# @package _global_
# The quick model, trained for longer.
defaults: [/scale/quick/crafter_dreamer@_global_, _self_]
env_steps: 200_000
log_every: 5000
runtime: {snapshot_minutes: 5}
