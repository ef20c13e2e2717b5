# Each method's published settings, under the DePre paper's protocol.
size: paper
env_steps: 1_000_000
evaluation: {every: 10_000, episodes: 10}
replay: {batch_size: 50, batch_length: 50, sampler: episodic}
