# @package _global_
learner: sac
