import os
import sys

if __name__ == "__main__":
    # `python -m` puts the working folder first on the path, and workers inherit the path. It may stay only if
    # this very program is in it.
    if not sys.flags.safe_path and sys.path[0] != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]

    from cli.main import main

    main()
