defaults: [depre, _self_]
objectives:
  depre: {club: 0}
