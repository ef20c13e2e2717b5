# A reimplementation on the current DreamerV3; see docs/dreamer.md.
defaults: [_dreamer_v3_family, _self_]
objectives:
  prototypes: {}
