defaults: [dreamer_cdp, _self_]
ablates: dreamer_cdp
losses: {reward_grad: false, repval_grad: false}
