# @package _global_
learner: pathwise  # its defaults are this method's
