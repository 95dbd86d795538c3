"""`clawnode` as the daemon starts it: the arguments come on standard input, and it ends when that closes.

The kernel closes it if the daemon is killed, so this process never outlives the daemon.
"""

import json
import os
import signal
import sys
import threading
import time

_NICENESS = 5
_GRACE_S = 2


def _follow_the_daemon() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE_S)
    os._exit(1)


if __name__ == "__main__":
    os.nice(_NICENESS)
    sys.argv = ["clawnode", *json.loads(sys.stdin.readline())]
    threading.Thread(target=_follow_the_daemon, daemon=True).start()

    from cli.main import main

    main()
