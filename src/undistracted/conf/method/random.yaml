# @package _global_
learner: random
