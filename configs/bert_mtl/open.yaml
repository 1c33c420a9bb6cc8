# Hate speech, its type and emotion, from the openly licensed corpora that hsrnn corpus download fetches.
data:
  train: [davidson, goemotions]
  supplement: identity_mentions
model:
  family: bert_mtl
  encoder: sentence-transformers/all-MiniLM-L6-v2
train: {epochs: 1, lr: 1.0e-4, batch_size: 64}
