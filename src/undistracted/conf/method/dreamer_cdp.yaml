# @package _global_
learner: dreamer
objectives:
  cdp: {}
