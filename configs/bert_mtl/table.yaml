# BERT-MTL on a table with a text column and any of hate, hate_type and emotion: data.train=YOUR_FILE
data:
  train: sample_posts
model:
  family: bert_mtl
  encoder: google-bert/bert-base-uncased
train: {epochs: 3, lr: 4.0e-5, batch_size: 32}
