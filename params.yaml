# The only file you need to edit. docs/parameters.md lists every setting.

# Your own variants. Add one to a study's `variants` list, and `dvc repro` trains only that.
variants:
  cdp_one_rate:  # Dreamer-CDP without its slow encoder
    base: dreamer_cdp
    set:
      optimizer.rates.encoder: 1e-3

studies:
  quick: &quick  # minutes on two cores
    name: quick
    scale: quick
    crafter:
      variants: [dreamer_cdp, dreamer_v3, cdp_no_prediction, cdp_no_reward_gradient, cdp_no_kl, random]
      seeds: [0]
      evaluation_episodes: 3
      set:
        viewer_steps: 4

  workstation: &workstation  # hours on a CPU
    name: workstation
    scale: workstation
    crafter:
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
      set:
        viewer_steps: 4

  paper: &paper  # the paper's protocol; needs a GPU
    name: paper
    scale: paper
    crafter:
      variants: *all_crafter
      seeds: [0, 1, 2, 3, 4, 5, 6]
      evaluation_episodes: 20
      set:
        viewer_steps: 4
        runtime.keep_snapshot: false  # each is over 30 GB

study: *quick  # or *workstation, *paper
