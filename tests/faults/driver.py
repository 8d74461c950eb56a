"""`gwchrom`, with the trap and chosen sizes of crews and jobs.

python -m faults.driver CREW_WORK SEGMENTS ARGS
"""

import signal
import sys

from faults import trap
from gwchrom.cli import main
from gwchrom.scheduling import default, plan

if __name__ == "__main__":
    trap.dask_setup()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores it
    plan.CREW_WORK = int(sys.argv[1]) or plan.CREW_WORK
    default.MOST_SEGMENTS = int(sys.argv[2])
    sys.exit(main(sys.argv[3:]))
