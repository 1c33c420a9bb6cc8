#!/usr/bin/env python3
"""`hsrnn label` as a Ray job: ray job submit --working-dir . -- jobs/label.py ARGS"""

import sys

from hsrnn_dist.cli import main

if __name__ == "__main__":
    main(["label", *sys.argv[1:]])
