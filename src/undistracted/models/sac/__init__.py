"""The networks of the SAC learner, which DePre, DBC and SPR share."""
