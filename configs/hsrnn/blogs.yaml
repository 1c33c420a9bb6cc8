# HSRNN on Ren-CECps, the paper's Blogs corpus, with one of ten folds held out.
data:
  train: ren_cecps
  folds: 10
model:
  family: hsrnn
  hidden: 128
  steps: 3
train: {epochs: 6, lr: 2.0e-3, batch_size: 16, clip: 5}
