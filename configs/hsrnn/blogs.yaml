# HSRNN on Ren-CECps, the paper's Blogs corpus, with one of ten folds held out.
data:
  train: ren_cecps
  folds: 10
model:
  family: hsrnn
  hidden: 64
  steps: 2
  dropout: 0.5
  vectors: {window: 50}
train: {epochs: 10, lr: 2.0e-3, batch_size: 16, clip: 5, length_groups: 1, patience: 5}
