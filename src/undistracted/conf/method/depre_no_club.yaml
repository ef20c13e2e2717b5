defaults: [depre, _self_]
ablates: depre
objectives:
  depre: {club: 0}
