# Table 6 of the HOSC paper.
title: "Video: six methods"
config: paper/video.yaml
signals:
  data.dataset: [cat]
methods:
  method:
    PEMLP: {model.activation: relu}
    Gauss: {model.activation: gauss}
    WIRE: {model.activation: wire}
    SIREN: {model.activation: siren}
    FINER: {model.activation: finer}
    HOSC: {model.activation: hosc}
