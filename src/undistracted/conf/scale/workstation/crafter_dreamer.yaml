# The quick model, changed so that it keeps improving. docs/dreamer.md gives the reasons.
defaults: [/scale/quick/crafter_dreamer@_here_, _self_]
env_steps: 100_000
log_every: 5000
network: {latents: 4, classes: 32}
losses: {dyn: 5}
behavior: {entropy: 3e-3, reward_scale: 1}
runtime: {snapshot_minutes: 5}
by_method:
  mudreamer:
    losses: {dyn: 4.75}  # five times its own
  dreamer_pro:  # as at paper scale: frozen for a third of the run; as in its paper: one prototype per step of a batch
    objectives:
      prototypes: {freeze_updates: 1000, count: 512}
