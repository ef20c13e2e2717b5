"""What a run is: its folder, its identity, and the store that keeps it."""
