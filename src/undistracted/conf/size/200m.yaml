size: 200m
network: {deter: 8192, hidden: 1024, units: 1024, classes: 64, depth: 64, vision: full}
