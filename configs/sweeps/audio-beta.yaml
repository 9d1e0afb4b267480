# Tables 3 and 9 of the HOSC paper.
title: "Audio: the effect of β"
config: paper/audio.yaml
flags:
  trainer.log_every_n_steps: 1  # The paper reports the minimum loss over all steps.
signals:
  data.dataset: [bach, counting]
methods:
  model.activation.beta: [0.1, 0.2, 0.5, 0.8, 1, 2, 4, 5, 6, 8, 10, 12, 14, 16, 18, 20]
