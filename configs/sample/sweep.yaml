# Two rates over three folds for the toy HSRNN. It shows that the machinery runs.
extends: hsrnn.yaml
data: {folds: 3}
train: {epochs: 5}
sweep:
  grid:
    train.lr: [1.0e-3, 1.0e-2]
