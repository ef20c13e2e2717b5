"""The world models of DePre's Table 1, and the behaviour that they share: back-propagation through the dynamics.

A state f = [h, z] is one float32 vector. Pixels are o / 255 - 0.5. The action of step t is the one that led to it.
"""
