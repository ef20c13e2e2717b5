size: 1m
network: {deter: 512, hidden: 64, units: 64, classes: 4, depth: 4, vision: full}
