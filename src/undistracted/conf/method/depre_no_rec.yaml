defaults: [depre, _self_]
ablates: depre
objectives:
  depre: {rec: 0}
