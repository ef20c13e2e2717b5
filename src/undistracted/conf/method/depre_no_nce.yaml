defaults: [depre, _self_]
ablates: depre
objectives:
  depre: {nce: 0}
