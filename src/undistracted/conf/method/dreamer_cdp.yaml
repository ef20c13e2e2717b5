learner: dreamer
objectives:
  cdp: {}
