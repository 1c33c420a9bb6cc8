#!/usr/bin/env python3
"""`hsrnn sweep` as a Ray job: ray job submit --working-dir . -- jobs/sweep.py ARGS"""

import sys

from hsrnn_dist.cli import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
