# HSRNN on Ren-CECps, the paper's Blogs corpus, with one of ten folds held out.
data:
  train: ren_cecps
  # The training posts' sentences, each as a short document with its own labels.
  supplement: ren_cecps_sentences
  folds: 10
model:
  family: hsrnn
  hidden: 64
  steps: 2
  dropout: 0.5
  bag_of_words: 0.5
  words: {min_count: 5}  # Most words are counted twice, in the post and in the sentence.
  vectors: {window: 50}
train: {epochs: 3, lr: 5.0e-3, batch_size: 128, clip: 5, length_groups: 1}
