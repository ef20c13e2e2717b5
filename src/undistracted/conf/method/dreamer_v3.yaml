defaults: [_dreamer_v3_family, _self_]
objectives:
  reconstruction: {}
