# Hate speech and its type from HASOC 2021, and emotion from the tweets of it that HS-EMO labels.
data:
  train: [hasoc2021, hs_emo]
model:
  family: bert_mtl
  encoder: google-bert/bert-base-uncased
train:
  epochs: 3
  lr: 4.0e-5
  batch_size: 32
  # Under a hundred validation rows have an emotion, too few to choose an epoch by.
  judged_heads: [hate, hate_type]
