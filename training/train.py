"""Train a pursuit policy: `python training/train.py --help`."""

import sys

from narcp_training.cli import main

if __name__ == "__main__":
    sys.exit(main())
