# Ten rates for a small encoder, with poor ones stopped early. They are the paper's times 100, to suit its size.
extends: ../bert_mtl/hasoc.yaml
data: {supplement: []}
model: {encoder: google/bert_uncased_L-2_H-128_A-2}
train: {epochs: 10, schedule: constant, warmup: 0, patience: 3, min_delta: 0.005}
sweep:
  early_stopping: true
  grid:
    train.lr: [1.0e-5, 2.5e-5, 5.0e-5, 7.5e-5, 1.0e-4, 2.5e-4, 5.0e-4, 7.5e-4, 1.0e-3, 2.5e-3]
