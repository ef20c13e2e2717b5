defaults: [_one_rate, _self_]
objectives:
  reconstruction: {}
