import os
import sys

if __name__ == "__main__":
    # `python -m` puts the working directory first on the path. That is usually the code under
    # check, whose `json.py` must not be imported in place of the standard library's.
    if sys.path[0] == os.getcwd() != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]

    from tfdata_lsp.cli.main import run_and_exit

    run_and_exit()
