# The scales give Dreamer-CDP's rates. DreamerV3 trains the whole model at the rate of the heads.
learner: dreamer
optimizer:
  rates:
    encoder: ${.heads}
    dynamics: ${.heads}
