learner: pathwise
world: {model: denoised_mdp, deter: 120, hidden: 120, stoch: 20, kl: {floor: step}}
by_background:
  standard: {world: {denoised_mdp: {beta: 1}}}
