# @package _global_
learner: sac
objectives:
  depre: {}
