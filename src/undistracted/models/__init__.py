"""Networks, distributions and objectives: tensors in, tensors out.

Shapes are time first: T steps, B rows, H imagined steps, A action width. Images are (..., 64, 64, 3).
Products run in the type of their weights; norms, distributions and losses in float32.
"""

from torch import Tensor

Named = dict[str, Tensor]
