# The HSRNN paper's recipe. It gives no sizes or optimizer settings, so those are from S-LSTM's code.
data:
  train: sina2012
  folds: 10
model:
  family: hsrnn
  hidden: 300
  steps: 7
  dropout: 0.5
  loss: paper
  threshold: 0.1
  words: {min_count: 5, plain_runs: true, max_sentence_words: 20}
  vectors: {size: 300}
train:
  epochs: 20
  lr: 1.0e-3
  batch_size: 10
  clip: 5
  schedule: constant
  warmup: 0
  weight_decay: 0
  length_groups: 1
  patience: 5
