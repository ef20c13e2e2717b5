defaults: [dreamer_cdp, _self_]
objectives:
  cdp: null
