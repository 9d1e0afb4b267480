# Table 10 of the HOSC paper.
title: "Audio: eleven seeds"
config: paper/audio.yaml
flags:
  trainer.log_every_n_steps: 1  # The paper reports the minimum loss over all steps.
signals:
  data.dataset: [bach, counting]
methods:
  method:
    SIREN: {model.activation: siren}
    FINER: {model.activation: finer}
    HOSC: {model.activation: hosc}
seeds: [0, 2, 4, 8, 12, 21, 42, 1337, 3333, 3407, 2025]
