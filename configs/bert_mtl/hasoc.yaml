# Hate speech and its type from HASOC 2021. Add data.auxiliary=[tec,hs_emo] for an emotion head.
data:
  train: hasoc2021
  validation_avoids: hs_emo
model:
  family: bert_mtl
  encoder: google-bert/bert-base-uncased
train: {epochs: 3, lr: 4.0e-5, batch_size: 32}
