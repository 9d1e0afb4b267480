# Table 14 of the HOSC paper.
title: "Gigapixel: the effect of β"
config: paper/gigapixel.yaml
flags:
  # "Girl with a Pearl Earring" as Koorosh Orooj restored it, 8000 x 9302.
  data.path: ${oc.env:HOSC_DATA_DIR,.}/gigapixel/pearl.jpg
methods:
  model.activation.beta: [0.5, 1, 5, 8, 12]
