"""The command line: parse, call a job, render. The only code that prints."""

import gc
import io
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
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # As every job sets it. Its pool then never starts.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its code page may lack a class name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(200_000)  # Imports and manifests make many objects, and next to no garbage.
    try:
        app(prog_name="labelaudit")
    except (InputError, CannotTellError) as error:
        from labelaudit.cli.terminal import complain

        refused = isinstance(error, InputError)
        complain("Error:" if refused else "Cannot tell.", str(error))
        sys.exit(2 if refused else 3)
    except MemoryError:
        sys.stderr.write("Error: out of memory. Allow more, or use fewer --workers.\n")
        sys.exit(2)
    except Exception as error:
        if (torch := sys.modules.get("torch")) and isinstance(error, torch.OutOfMemoryError):
            sys.stderr.write(
                "Error: the GPU is out of memory. Free it, or pass another --device.\n"
            )
            sys.exit(2)
        traceback.print_exc()
        sys.stderr.write("Internal error: this is a bug in labelaudit.\n")
        sys.exit(4)
