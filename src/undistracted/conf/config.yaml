# Later groups override earlier ones. Keys that no group sets keep their defaults from config.py.
# After them come these blocks, from any group: `by_background`, `over_methods`, `by_task` and `by_method`.
defaults:
  - _self_
  - scale: null
  - size: null
  - method: dreamer_cdp
