# A toy HSRNN on the bundled, model-written diary entries. It shows that the machinery runs.
data:
  train: sample_stories
  validation_share: 0.15
model:
  family: hsrnn
  hidden: 32
  steps: 2
  bag_of_words: 0.5
  words: {min_count: 2}
  vectors: {size: 32}
train: {epochs: 15, lr: 1.0e-2, batch_size: 8, patience: 15}
