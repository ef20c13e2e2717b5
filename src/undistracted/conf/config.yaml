# Later groups override earlier ones. Keys that no group sets keep their defaults from config.py.
defaults:
  - _self_
  - scale: null
  - size: null
  - method: dreamer_cdp
