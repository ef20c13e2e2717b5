# A reimplementation; see docs/dreamer.md.
defaults: [_dreamer_v3_family, _self_]
objectives:
  redundancy_reduction: {}
