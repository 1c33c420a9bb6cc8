# A toy BERT-MTL, from scratch, on the bundled, model-written posts. It shows that the machinery runs.
data:
  train: sample_posts
  validation_share: 0.15
model:
  family: bert_mtl
  encoder: scratch
  scratch: {layers: 1}
train: {epochs: 25, lr: 3.0e-3, batch_size: 16, patience: 25}
