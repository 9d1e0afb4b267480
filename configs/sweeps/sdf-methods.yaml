# Table 13 of the HOSC paper, which has no row for PEMLP.
title: "Shapes: six methods"
config: paper/sdf.yaml
flags:
  data.dataset: stanford
signals:
  data.dataset.name: [armadillo, dragon, thai, lucy]
methods:
  method:
    PEMLP: {model.activation: relu}
    Gauss: {model.activation: gauss}
    WIRE: {model.activation: wire}
    SIREN: {model.activation: siren}
    FINER: {model.activation: finer}
    HOSC: {model.activation: hosc}
    HOSC β=0.9: {model.activation.beta: 0.9}
    HOSC β=1: {model.activation.beta: 1}
