defaults: [depre, _self_]
objectives:
  depre: {nce: 0}
