# @package _global_
learner: pathwise
world: {model: tia, depth: 26}
