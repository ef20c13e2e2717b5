learner: sac
objectives:
  depre_released: {}
