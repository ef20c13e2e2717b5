learner: dreamer
objectives:
  cdp: {}
optimizer:  # a slow encoder keeps the prediction's target from collapsing
  rates: {encoder: 6e-6, dynamics: 4e-4, heads: 4e-5}
