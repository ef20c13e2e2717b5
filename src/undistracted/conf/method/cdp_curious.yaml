defaults: [dreamer_cdp, _self_]
replay: {sampler: curious}
