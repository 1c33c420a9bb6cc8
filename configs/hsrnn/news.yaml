# HSRNN on Sina readers' votes, with one of ten folds held out. The text has no punctuation or stop words.
data:
  train: sina2012
  folds: 10
model:
  family: hsrnn
  hidden: 64
  steps: 2
  dropout: 0.5
  bag_of_words: 0.5
  words: {plain_runs: true, max_sentence_words: 20}
  vectors: {window: 50}
train: {epochs: 4, lr: 4.0e-3, batch_size: 16, clip: 5, length_groups: 1}
