# Ten folds of Sina readers' votes.
extends: ../hsrnn/news.yaml
sweep: {}
