learner: pathwise
world: {model: tpc, min_std: 1e-4, reward: 1000}
pathwise: {start_rows: 50, slow_critic_every: 100, first_updates: 2000, model_first: true}
replay: {batch_size: 250}
by_background:
  standard: {world: {reward: 1}}
