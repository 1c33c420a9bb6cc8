#!/usr/bin/env python3
"""`hsrnn export` as a Ray job: ray job submit --working-dir . -- jobs/export.py ARGS"""

import sys

from hsrnn_dist.cli import main

if __name__ == "__main__":
    main(["export", *sys.argv[1:]])
