# Ours, and not in the paper: a reward head, whose target no video explains.
defaults: [depre, _self_]
objectives:
  reward_prediction: {}
