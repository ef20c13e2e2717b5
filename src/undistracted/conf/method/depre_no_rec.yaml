defaults: [depre, _self_]
objectives:
  depre: {rec: 0}
