"""DreamerV3's networks, which Dreamer-CDP and its other descendants share."""
