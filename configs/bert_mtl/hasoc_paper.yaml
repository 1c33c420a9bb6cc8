# The HS-EMO paper's binary recipe, in its HS set-up, at the rate that it chose for that.
# The other set-ups: data.auxiliary=[tec]  data.auxiliary=[tec,hs_emo]  data.auxiliary=[hs_emo]
data:
  train: hasoc2021
  validation_avoids: hs_emo
model:
  family: bert_mtl
  encoder: google-bert/bert-base-uncased
  heads:
    hate: [HOF, NOT]
    emotion: [anger, disgust, fear, joy, sadness, surprise]
  max_tokens: 103
  dropout: 0.2
  clean_posts: false
  calibrate: false
train:
  epochs: 10
  lr: 5.0e-6
  batch_size: 8
  schedule: constant
  warmup: 0
  weight_decay: 0
  clip: 0
  length_groups: 1
  patience: 3
  min_delta: 0.005
