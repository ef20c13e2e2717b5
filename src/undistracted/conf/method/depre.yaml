learner: sac
objectives:
  depre: {}
