# The only file that you need to edit. docs/parameters.md explains every key.
study: quick  # or any other of the studies below

variants:
  cdp_one_rate:  # Dreamer-CDP without its slow encoder
    base: dreamer_cdp
    set: {optimizer: {rates: {encoder: 1e-3}}}
  cdp_weight:  # a sweep: one variant for each value
    base: dreamer_cdp
    sweep: {objectives: {cdp: {scale: [50, 500, 5000]}}}
  cdp_light_vision: {base: dreamer_cdp, set: {network: {vision: light}}}  # each undoes one change of the small Crafter model
  cdp_reward_from_state: {base: dreamer_cdp, set: {network: {reward_from: state}}}

studies:
  quick:  # every figure from the recorded runs, and one fresh run for each paper
    scale: quick
    include: [recorded]
    grids:
      crafter: {tasks: [crafter], variants: [dreamer_cdp], seeds: [0], set: {env_steps: 30_000, viewer_steps: 2}}
      control:
        tasks: [cartpole_swingup-standard]
        variants: [depre]
        seeds: [0]
        evaluation_episodes: 5
        set: {env_steps: 40_000, evaluation: {every: 10_000, episodes: 3}}

  mine:  # three weights and two seeds, against the recorded Dreamer-CDP
    scale: workstation
    include: [recorded]
    baseline: dreamer_cdp
    grids:
      weights: {tasks: [crafter], variants: [cdp_weight], seeds: [0, 1], set: {env_steps: 300_000}}

  recorded:  # the runs that ship in results/recorded
    gathered: true
    scale: workstation
    videos: {source: dmc_gb}
    grids:
      crafter:
        tasks: [crafter]
        variants: [dreamer_cdp]
        seeds: [0, 1, 2]
        set: {viewer_steps: 2}
      crafter_two_seeds: {tasks: [crafter], variants: [dreamer_v3, cdp_no_prediction], seeds: [0, 1], set: {viewer_steps: 2}}
      crafter_floor: {tasks: [crafter], variants: [random], seeds: [0, 1, 2]}
      behind_videos:
        tasks: [cartpole_swingup-natural]
        variants: [dreamer_cdp, sac]
        seeds: [0, 1, 2]
        evaluation_episodes: 30
        set: {viewer_steps: 2}
      behind_videos_two_seeds: {tasks: [cartpole_swingup-natural], variants: [depre], seeds: [0, 1], evaluation_episodes: 30}
      behind_videos_v3: {tasks: [cartpole_swingup-natural], variants: [dreamer_v3], seeds: [0, 2], evaluation_episodes: 30, set: {viewer_steps: 2}}
      behind_videos_one_seed: {tasks: [cartpole_swingup-natural], variants: [cdp_no_prediction], seeds: [0], evaluation_episodes: 30}
      random_frames:
        tasks: [cheetah_run-random, cartpole_swingup-random]
        variants: [depre]
        seeds: [0]
        evaluation_episodes: 30
        set: {env_steps: 120_000}
      world_models:
        tasks: [cartpole_swingup-standard]
        variants: [dreamer_v1, dreamer_v2, tia, denoised_mdp, vsg, iso_dream, tpc, random]
        seeds: [0]
        evaluation_episodes: 30
        set:
          env_steps: 40_000
          log_every: 5000
          env: {image_size: 48, meshes: stock}
          evaluation: {every: 10_000}
          pathwise: {updates_per_step: 0.1}
        set_for: {random: {replay: {batch_size: 64}}}
      model_free:
        tasks: [cartpole_swingup-standard]
        variants: [depre, sac, dbc, spr]
        seeds: [0]
        evaluation_episodes: 30
        set:
          env_steps: 120_000
          log_every: 5000
          env: {image_size: 48, meshes: stock}
          evaluation: {every: 20_000}
          replay: {batch_size: 64}
          sac: {strides: [2, 2, 1], filters: taps, discount: 0.99}
        set_for: {depre: {env_steps: 160_000}, sac: {env_steps: 240_000}}

  retrained:  # the same runs, trained here; downloads DMC-GB's clips
    base: recorded
    include: [recorded]

  crafter_undone:  # the runs of results/recorded/crafter_undone, trained here
    scale: workstation
    include: [recorded]
    baseline: dreamer_cdp
    grids:
      undone: {tasks: [crafter], variants: [cdp_light_vision, cdp_reward_from_state], seeds: [0, 1], set: {env_steps: 300_000}}

  workstation:  # every method as a small model; over a week on two cores, and downloads DMC-GB's clips
    scale: workstation
    videos: {source: dmc_gb}
    grids:
      crafter:
        tasks: [crafter]
        variants: [dreamer_cdp, dreamer_v3, cdp_no_prediction, cdp_no_reward_gradient, cdp_no_kl, mudreamer, dreamer_pro,
          cdp_curious, r2dreamer, random]
        seeds: [0, 1, 2]
        set: {viewer_steps: 2}
      control:
        tasks: [cartpole_swingup-standard, cartpole_swingup-natural, cartpole_swingup-random]
        variants: [depre, sac, dreamer_v3, dreamer_cdp, dreamer_v1, dreamer_v2, tia, denoised_mdp, vsg, iso_dream, tpc, dbc, spr]
        seeds: [0, 1, 2]
        evaluation_episodes: 30
        set: {viewer_steps: 2}
      ablation:
        tasks: [cartpole_swingup-natural]
        variants: [depre_no_ltc, depre_no_club, depre_no_nce, depre_no_rec, cdp_no_prediction]
        seeds: [0, 1, 2]
        evaluation_episodes: 30
      beyond:
        tasks: [cartpole_swingup-natural]
        variants: [depre_reward, mudreamer, dreamer_pro, r2dreamer]
        seeds: [0, 1, 2]
        evaluation_episodes: 30
      other_bodies:
        tasks: [cheetah_run-random, cheetah_run-natural, walker_walk-natural]
        variants: [depre, dreamer_cdp]
        seeds: [0]
        evaluation_episodes: 30

  paper:  # the papers' protocols; needs GPUs, and downloads Kinetics clips
    scale: paper
    videos: {source: kinetics}
    grids:
      crafter:
        tasks: [crafter]
        variants: [dreamer_cdp, dreamer_v3, cdp_no_prediction, cdp_no_reward_gradient, cdp_no_kl, mudreamer, dreamer_pro,
          cdp_curious, random]
        seeds: [0, 1, 2, 3, 4, 5, 6]
        evaluation_episodes: 20
        set: {viewer_steps: 4, runtime: {keep_snapshot: false}}  # each snapshot is about 30 GB
      control:
        tasks: [cheetah_run-standard, walker_walk-standard, cartpole_swingup-standard, pendulum_swingup-standard,
          reacher_easy-standard, cup_catch-standard, cheetah_run-natural, walker_walk-natural, cartpole_swingup-natural,
          pendulum_swingup-natural, reacher_easy-natural, cup_catch-natural, cheetah_run-random, cartpole_swingup-random]
        variants: [depre, sac, dreamer_v3, dreamer_cdp, dreamer_v1, dreamer_v2, tia, denoised_mdp, vsg, iso_dream, tpc, dbc, spr]
        seeds: [0, 1, 2]
        evaluation_episodes: 30
        set: {runtime: {keep_snapshot: false}}
      ablation:
        tasks: [cartpole_swingup-natural]
        variants: [depre_no_ltc, depre_no_club, depre_no_nce, depre_no_rec, cdp_no_prediction]
        seeds: [0, 1, 2]
        evaluation_episodes: 30
        set: {runtime: {keep_snapshot: false}}
