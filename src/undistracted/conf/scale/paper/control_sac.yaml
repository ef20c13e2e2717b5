# The protocol of the DePre paper (section 5), with its authors' hyperparameters.
size: paper
env_steps: 1_000_000
evaluation: {every: 10_000, episodes: 10}
replay: {capacity: 150_000, batch_size: 32, batch_length: 2, sampler: episodic}
