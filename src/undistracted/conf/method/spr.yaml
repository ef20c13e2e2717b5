learner: sac
sac:
  stochastic: false
  channels: 64
  latent: 50
  units: 1024
  shift: 4
  shift_alike: false
  rate: 1e-3
  auxiliary_rate: ${.rate}
  auxiliary_encoder_factor: 3
  auxiliary_rows: 128
  catch_up: false
replay: {capacity: 100_000, batch_size: 512, batch_length: 6}
objectives:
  spr: {}
by_task:
  cheetah_run: {sac: {rate: 2e-4}}
