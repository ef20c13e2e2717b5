# What DreamerV2 changed, and VSG and Iso-Dream kept.
learner: pathwise
world:
  cell: normalised
  activation: elu
  kl: {dyn: 0.8, rep: 0.2, free_nats: 1}
pathwise: {actor: truncated, entropy: 1e-4, exploration: 0, slow_critic_every: 100, model_rate: 3e-4, epsilon: 1e-5}
