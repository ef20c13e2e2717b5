# A reimplementation on the current DreamerV3; see docs/dreamer.md.
defaults: [_dreamer_v3_family, _self_]
network: {posterior_norm: batch}
losses: {dyn: 0.95, rep: 0.05, repval_grad: false}
objectives:
  action_prediction: {}
  value_prediction: {}
