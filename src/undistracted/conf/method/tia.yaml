learner: pathwise
world: {model: tia, depth: 26}
