learner: random
