size: 25m
network: {deter: 3072, hidden: 384, units: 384, classes: 24, depth: 24, vision: full}
