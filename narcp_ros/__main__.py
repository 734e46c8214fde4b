"""`python -m narcp_ros` is the `narcp` command."""

import sys

from narcp_ros.cli.main import main

sys.exit(main())
