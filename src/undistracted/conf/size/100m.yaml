size: 100m
network: {deter: 6144, hidden: 768, units: 768, classes: 48, depth: 48, vision: full}
