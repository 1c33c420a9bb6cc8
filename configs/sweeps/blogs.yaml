# Ten folds of Blogs, with each of the three losses for the network alone.
extends: ../hsrnn/blogs.yaml
model: {bag_of_words: 0}
sweep:
  compare:
    model.loss: [kl, threshold, paper]
