# A reimplementation on the current DreamerV3; see docs/dreamer.md.
defaults: [_one_rate, _self_]
objectives:
  prototypes: {}
