defaults: [_dreamer_v2_family, _self_]
world: {model: iso_dream, latent: bounded_gaussian, stoch: 50, reward: 2}
