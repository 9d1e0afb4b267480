# Table 4 of the HOSC paper.
title: "Audio: six methods"
config: paper/audio.yaml
flags:
  trainer.log_every_n_steps: 1  # The paper reports the minimum loss over all steps.
signals:
  data.dataset: [bach, counting]
methods:
  method:
    PEMLP: {model.activation: relu}
    Gauss: {model.activation: gauss}
    WIRE: {model.activation: wire}
    SIREN: {model.activation: siren}
    FINER: {model.activation: finer}
    HOSC: {model.activation: hosc}
