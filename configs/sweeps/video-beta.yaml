# Table 5 of the HOSC paper.
title: "Video: the effect of β"
config: paper/video.yaml
signals:
  data.dataset: [cat]
methods:
  model.activation.beta: [0.1, 0.5, 1, 2, 5]
