# The only file you need to edit. docs/parameters.md explains every setting.

# Your own variants. Add one to a `variants` list below, and `dvc repro` trains only that.
variants:
  cdp_one_rate:  # Dreamer-CDP without its slow encoder
    base: dreamer_cdp
    set:
      optimizer.rates.encoder: 1e-3

studies:
  quick: &quick  # a quarter of an hour on two cores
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
      variants: &all_crafter
        - dreamer_cdp
        - dreamer_v3
        - cdp_no_prediction
        - cdp_no_reward_gradient
        - cdp_no_kl
        - mudreamer
        - dreamer_pro
        - cdp_curious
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
      variants: &ablations [depre_no_ltc, depre_no_club, depre_no_nce, depre_no_rec]
      seeds: [0, 1, 2]
      evaluation_episodes: 30

  paper: &paper  # the papers' protocols; needs a GPU, and downloads Kinetics clips
    name: paper
    scale: paper
    videos: {source: kinetics, clips: 100, train: videos/train, test: videos/test}
    crafter:
      tasks: [crafter]
      variants: *all_crafter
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

study: *quick  # or *workstation, *paper
