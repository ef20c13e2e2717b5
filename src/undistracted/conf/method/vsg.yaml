defaults: [_dreamer_v2_family, _self_]
world: {cell: sparse, latent: categorical, stoch: 32, deter: 1024, hidden: 1024, reward: 2}
pathwise: {random_steps: 2500}
