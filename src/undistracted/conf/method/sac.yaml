learner: sac
