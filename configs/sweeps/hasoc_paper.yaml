# The HS-EMO paper's Tables 6 and 8: binary hate, in four set-ups at ten rates. It is sized for GPUs.
extends: ../bert_mtl/hasoc_paper.yaml
sweep:
  compare:
    data.auxiliary: [[], [tec], [tec, hs_emo], [hs_emo]]
  grid:
    train.lr: [1.0e-7, 2.5e-7, 5.0e-7, 7.5e-7, 1.0e-6, 2.5e-6, 5.0e-6, 7.5e-6, 1.0e-5, 2.5e-5]
