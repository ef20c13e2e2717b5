"""The one training loop, and what it needs: collection, replay, devices and snapshots."""
