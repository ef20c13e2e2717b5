defaults: [dreamer_cdp, _self_]
losses: {dyn: 0, rep: 0}
