# The HSRNN paper's protocol: its recipe on ten folds. It is sized for GPUs.
extends: ../hsrnn/news_paper.yaml
sweep: {}
