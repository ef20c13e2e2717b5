size: 12m
network: {deter: 2048, hidden: 256, units: 256, classes: 16, depth: 16, vision: full}
