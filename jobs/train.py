#!/usr/bin/env python3
"""`hsrnn train` as a Ray job: ray job submit --working-dir . -- jobs/train.py ARGS"""

import sys

from hsrnn_dist.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
