size: 50m
network: {deter: 4096, hidden: 512, units: 512, classes: 32, depth: 32, vision: full}
