"""`python -m tensorx`."""

import sys

from tensorx._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
