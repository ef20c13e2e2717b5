# @package _global_
learner: sac
objectives:
  depre_released: {}
