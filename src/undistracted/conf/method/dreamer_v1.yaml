learner: pathwise  # its defaults are this method's
