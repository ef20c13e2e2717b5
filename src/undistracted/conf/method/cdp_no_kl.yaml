defaults: [dreamer_cdp, _self_]
ablates: dreamer_cdp
losses: {dyn: 0, rep: 0}
