size: 400m
network: {deter: 12288, hidden: 1536, units: 1536, classes: 96, depth: 96, vision: full}
