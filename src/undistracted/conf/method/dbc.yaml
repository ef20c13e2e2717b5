learner: sac
sac: {stochastic: false, latent: 50, units: 1024, rate: 1e-3, auxiliary_rate: 1e-3}
replay: {capacity: 1_000_000, batch_size: 128, batch_length: 1}
objectives:
  bisimulation: {}
