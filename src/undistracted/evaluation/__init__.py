"""What is done with a trained agent: playing, probes, pictures and videos."""
