# DreamerV3 trains the whole model at the rate of the heads.
learner: dreamer
optimizer:
  rates:
    heads: 4e-5
    encoder: ${.heads}
    dynamics: ${.heads}
