# Sorrow to Joy and back, from a folder that hsrnn export wrote. docs/generation.md has the commands that lead to it.
data:
  train: runs/sentences
model:
  family: generator
  labels: [Sorrow, Joy]
train: {epochs: 4, lr: 4.0e-3, batch_size: 32, clip: 5, weight_decay: 0, length_groups: 8}
