defaults: [dreamer_cdp, _self_]
losses: {reward_grad: false, repval_grad: false}
