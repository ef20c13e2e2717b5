defaults: [_dreamer_v2_family, _self_]
world: {latent: categorical, stoch: 32, depth: 48, reward_layers: 4}
pathwise: {critic_layers: 4, first_action: false, decay: 1e-6, random_steps: 2000}
replay: {batch_size: 16}
