# A reimplementation; see docs/dreamer.md.
defaults: [_one_rate, _self_]
objectives:
  redundancy_reduction: {}
