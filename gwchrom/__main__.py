"""`python -m gwchrom`."""

import sys

from gwchrom.cli import main

if __name__ == "__main__":
    sys.exit(main())
