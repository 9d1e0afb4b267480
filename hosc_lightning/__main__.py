"""``python -m hosc_lightning`` is ``hosc-train``."""

import sys

from hosc_lightning.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
