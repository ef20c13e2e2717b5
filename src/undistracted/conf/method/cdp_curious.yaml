defaults: [dreamer_cdp, _self_]
ablates: dreamer_cdp
replay: {sampler: curious}
