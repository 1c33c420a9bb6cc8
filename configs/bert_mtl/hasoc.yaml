# Hate speech and its type from HASOC 2021. hasoc_emotion.yaml adds an emotion head, at some cost to hate_type.
data:
  train: hasoc2021
  # Without it, a harmless sentence is often flagged for naming a group.
  supplement: identity_mentions
  # The papers' validation rows are drawn this way too, so the recipes compare.
  validation_avoids: hs_emo
model:
  family: bert_mtl
  encoder: FacebookAI/roberta-base
train:
  epochs: 3
  lr: 3.0e-5
  batch_size: 32
