import os
import sys
from pathlib import Path

import pytest

DOUBLE = Path(__file__).parent / "isaac_double" / "python"


@pytest.fixture(scope="module")
def double():
    """Makes `isaac` fly the real worker against the test double, and gives its interpreter."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("NARCP_ISAAC_")]:
            patch.delenv(name)
        patch.setenv("NARCP_ISAAC_PYTHON", str(DOUBLE))
        patch.setenv("NARCP_ISAAC_TIMEOUT", "30")  # for a loaded machine
        # Where there is no Python 3.8, the double falls back on ours.
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield DOUBLE
