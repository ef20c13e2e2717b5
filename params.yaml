# The only file you need to edit. docs/parameters.md explains every setting.

# Your own variants. Add one to a `variants` list below, and `dvc repro` trains only that.
variants:
  cdp_one_rate:  # Dreamer-CDP without its slow encoder
    base: dreamer_cdp
    set:
      optimizer.rates.encoder: 1e-3
  # The arms of the `sweep` study: one change each to DePre, until the last two combine two.
  low_rates: {base: depre, set: {sac.rate: 3e-4, sac.auxiliary_rate: 3e-4}}
  mean_latent: {base: depre, set: {sac.latent_noise: false}}
  two_sided_ltc: {base: depre, set: {objectives.depre.ltc_posterior: 0.025}}
  strong_ltc: {base: depre, set: {objectives.depre: {ltc: 1, club: 0.1}}}
  weak_ltc: {base: depre, set: {objectives.depre: {ltc: 0.001, club: 0.0001}}}
  strong_club: {base: depre, set: {objectives.depre.club: 0.05}}
  encoder_club: {base: depre, set: {objectives.depre.club_trains: encoder}}
  strong_rec: {base: depre, set: {objectives.depre.rec: 1}}
  long_window: {base: depre, set: {replay.batch_length: 4, sac.auxiliary_rows: 16}}
  window_nce: {base: long_window, set: {objectives.depre.negatives: window}}
  reward_head: {base: depre, set: {objectives.reward_prediction: {}}}
  window_reward: {base: window_nce, set: {objectives.reward_prediction: {}}}
  window_reward_long: {base: window_reward, set: {env_steps: 400_000}}

studies:
  quick: &quick  # under twenty minutes, even on one core
    name: quick
    scale: quick
    videos: {source: samples, clips: 12, train: videos/train, test: videos/test}  # source: folder reads these
    crafter:
      tasks: [crafter]
      variants: [dreamer_cdp, dreamer_v3, cdp_no_prediction, cdp_no_reward_gradient, cdp_no_kl, random]
      seeds: [0]
      evaluation_episodes: 3
      set: {viewer_steps: 2}
      set_for:  # there is time to train only Dreamer-CDP until it has learned
        dreamer_v3: &short {env_steps: 6000}
        cdp_no_prediction: *short
        cdp_no_reward_gradient: *short
        cdp_no_kl: *short
    control:
      tasks: [cartpole_swingup-standard, cartpole_swingup-natural, cartpole_swingup-random, cheetah_run-random]
      variants: [depre]
      seeds: [0]
      evaluation_episodes: 1
    ablation:
      tasks: [cartpole_swingup-natural]
      variants: [depre_no_ltc, depre_no_club, depre_no_nce, depre_no_rec, sac]
      seeds: [0]
      evaluation_episodes: 1

  workstation: &workstation  # small models that learn; several days on two cores
    name: workstation
    scale: workstation
    videos: {source: samples, clips: 100, train: videos/train, test: videos/test}
    crafter:
      tasks: [crafter]
      variants:
        - dreamer_cdp
        - dreamer_v3
        - cdp_no_prediction
        - cdp_no_reward_gradient
        - cdp_no_kl
        - mudreamer
        - dreamer_pro
        - cdp_curious
        - r2dreamer
        - random
      seeds: [0, 1, 2]
      evaluation_episodes: 20
      set: {viewer_steps: 2}
    control:
      tasks: [cartpole_swingup-standard, cartpole_swingup-natural, cartpole_swingup-random]
      variants: &all_control
        - depre
        - sac
        - dreamer_v3
        - dreamer_cdp
        - dreamer_v1
        - dreamer_v2
        - tia
        - denoised_mdp
        - vsg
        - iso_dream
        - tpc
        - dbc
        - spr
      seeds: [0, 1, 2]
      evaluation_episodes: 30
      set: {viewer_steps: 2}
    ablation:
      tasks: [cartpole_swingup-natural]
      variants: &ablations [depre_no_ltc, depre_no_club, depre_no_nce, depre_no_rec, cdp_no_prediction]
      seeds: [0, 1, 2]
      evaluation_episodes: 30

  sweep: &sweep  # what would let DePre learn behind videos? About three hours of one core
    name: sweep
    scale: workstation
    videos: {source: samples, clips: 100, train: videos/train, test: videos/test}
    crafter: {tasks: [], variants: [random], seeds: [10], evaluation_episodes: 1}
    control:
      tasks: [cartpole_swingup-standard]
      variants: [depre, sac]
      seeds: [10]
      evaluation_episodes: 12
      set: {env_steps: 250_000, evaluation.every: 50_000, evaluation.episodes: 2, env.meshes: stock}
    ablation:
      tasks: [cartpole_swingup-natural]
      variants: [depre, sac, depre_released, low_rates, mean_latent, two_sided_ltc, strong_ltc, weak_ltc,
        depre_no_club, strong_club, encoder_club, strong_rec, long_window, window_nce, reward_head, window_reward,
        window_reward_long]
      seeds: [10]
      evaluation_episodes: 12
      set: {env_steps: 100_000, evaluation.every: 50_000, evaluation.episodes: 2, env.meshes: stock}

  paper: &paper  # the papers' protocols; needs a GPU, and downloads Kinetics clips
    name: paper
    scale: paper
    videos: {source: kinetics, clips: 100, train: videos/train, test: videos/test}
    crafter:
      tasks: [crafter]
      variants: [dreamer_cdp, dreamer_v3, cdp_no_prediction, cdp_no_reward_gradient, cdp_no_kl, mudreamer, dreamer_pro,
        cdp_curious, random]
      seeds: [0, 1, 2, 3, 4, 5, 6]
      evaluation_episodes: 20
      set:
        viewer_steps: 4
        runtime.keep_snapshot: false  # each is about 30 GB
    control:
      tasks:
        - cheetah_run-standard
        - walker_walk-standard
        - cartpole_swingup-standard
        - pendulum_swingup-standard
        - reacher_easy-standard
        - cup_catch-standard
        - cheetah_run-natural
        - walker_walk-natural
        - cartpole_swingup-natural
        - pendulum_swingup-natural
        - reacher_easy-natural
        - cup_catch-natural
        - cheetah_run-random
        - cartpole_swingup-random
      variants: *all_control
      seeds: [0, 1, 2]
      evaluation_episodes: 30
      set: {runtime.keep_snapshot: false}
    ablation:
      tasks: [cartpole_swingup-natural]
      variants: *ablations
      seeds: [0, 1, 2]
      evaluation_episodes: 30
      set: {runtime.keep_snapshot: false}

study: *quick  # or *workstation, *sweep, *paper
