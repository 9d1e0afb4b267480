# Table 7 of the HOSC paper.
title: "NeRF: the effect of β"
config: paper/nerf.yaml
signals:
  data.dataset.name: [chair, drums, ficus, hotdog, lego, materials, mic, ship]
methods:
  model.activation.beta: [0.1, 0.3, 0.5, 0.8, 1, 3, 5]
