"""The command line: parse, call a job, render. The only code that prints."""

import gc
import logging
import os
import sys
import traceback
import warnings

from labelaudit.cli.commands import app
from labelaudit.core.errors import CannotTellError, InputError


def main() -> None:
    # Libraries' warnings and logs can quote file names and DICOM header values.
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
        logging.disable()
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    gc.set_threshold(200_000)  # Imports and manifests make many objects, and next to no garbage.
    try:
        app(prog_name="labelaudit")
    except (InputError, CannotTellError) as error:
        from labelaudit.cli.terminal import complain

        refused = isinstance(error, InputError)
        complain("Error:" if refused else "Cannot tell.", str(error))
        sys.exit(2 if refused else 3)
    except Exception:
        traceback.print_exc()
        sys.stderr.write("Internal error: this is a bug in labelaudit.\n")
        sys.exit(4)
