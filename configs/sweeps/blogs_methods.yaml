# HSRNN beside the methods of its paper's Tables 3 to 6, the label prior and ridge, on the same ten folds.
extends: ../hsrnn/blogs.yaml
model: {bag_of_words: 0}
sweep:
  compare:
    model.method:
      [hsrnn, slstm_att, han, edl, emodetect, rer, inn_rer, bp_mll, ml_knn, ml_rbf, ecc, lift, mlloc, rank_svm, ridge, prior]
