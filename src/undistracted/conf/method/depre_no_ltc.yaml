# CLUB alone would reward wrong predictions. So LTC still fits the transition model, and only the encoder loses it.
defaults: [depre, _self_]
ablates: depre
objectives:
  depre: {ltc_trains: transition, club_trains: encoder}
