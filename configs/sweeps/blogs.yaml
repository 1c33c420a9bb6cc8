# Ten folds of Blogs, with each of the three losses.
extends: ../hsrnn/blogs.yaml
sweep:
  compare:
    model.loss: [kl, threshold, paper]
