"""Trains the reader of orders; the same as `narcp-train-reader`."""

import sys

from narcp_training.reader.cli import main

if __name__ == "__main__":
    sys.exit(main())
