"""The review app: a page in the browser, whose answers go straight to a file."""

import os
import secrets
import threading
import webbrowser
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from werkzeug.serving import BaseWSGIServer

from labelaudit.audit import make_auditor, prepare
from labelaudit.core.errors import InputError
from labelaudit.core.options import PathOrData, is_path
from labelaudit.core.parallel import with_threads
from labelaudit.core.progress import SILENT, Progress
from labelaudit.core.settings import DEFAULTS, Settings
from labelaudit.data import Dataset, load_dataset
from labelaudit.data.decisions import decision_sources, default_file
from labelaudit.data.decisions.answers import read_answers
from labelaudit.outputs.report.page import next_command
from labelaudit.outputs.summary import summarise
from labelaudit.review_app.desk import Desk
from labelaudit.review_app.server import HOST, listen, make_app, serve_on
from labelaudit.review_app.store import AnswerFile


@dataclass(frozen=True)
class Review:
    """The app, running in the background. `next_command` applies the answers in `file`."""

    url: str
    file: Path
    next_command: str
    _server: BaseWSGIServer = field(repr=False)
    _thread: threading.Thread = field(repr=False)

    def wait(self) -> None:
        """Returns on Ctrl-C, or when the app is closed."""
        with suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(0.5)  # On Windows, Ctrl-C cannot end an endless wait.

    def close(self) -> None:
        self._server.shutdown()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


@with_threads
def review(
    dataset: PathOrData,
    settings: Settings = DEFAULTS,
    *,
    reader: str = "",
    check: int | None = None,
    port: int = 0,
    browser: bool = True,
    progress: Progress = SILENT,
) -> Review:
    """Audits a dataset, starts the review app on this machine, and returns while it runs.

    Args:
        dataset: A folder, a manifest or an .npz; or a DataFrame, or a torch or Hugging Face
            dataset.
        settings: The shared options. Answers are saved in the last file of `decisions`, or else
            in NAME.decisions.csv beside the dataset.
        reader: Who answers, where several people read.
        check: Draws this many rows at random, to be read blind. A sample that the file holds
            already is used instead, unless it is smaller.
        port: 0 takes any free one.
        browser: Opens the page.
        progress: Hears what the run finds and how far it is.

    Example:
        >>> with labelaudit.review("labels.csv", reader="A", browser=False) as app:
        ...     app.url.startswith("http://127.0.0.1:"), app.file.name  # app.wait() would block.
        (True, 'labels.decisions.csv')
    """
    if check is not None and check < 1:
        raise InputError(f"--check must be at least 1, not {check}.")
    if not reader.isprintable():
        raise InputError("--reader is a name on one line.")
    loaded = load_dataset(dataset, settings.layout)
    file = AnswerFile(_file_to_write(loaded, settings))
    sources = decision_sources(loaded, settings.decision_sources)
    others = [s for s in sources if not (is_path(s) and Path(s).resolve() == file.path)]
    existing = replace(settings, decisions=["", *others, *[file.path] * file.path.exists()])
    with listen(port) as listener:  # Before the long work, in case the port is taken.
        prepared = prepare(loaded, existing, progress)
        auditor = make_auditor(prepared, existing, progress)
        elsewhere = [answer for source in others for answer in read_answers(source)]
        desk = Desk(prepared, auditor, file, elsewhere, reader.strip())
        if check:
            desk.draw(check, progress)
        audit, token = desk.snapshot().worklists.own, secrets.token_urlsafe(24)
        named = [os.fspath(source) for source in settings.decision_sources if is_path(source)]
        command = next_command(audit, summarise(audit), named)
        server = serve_on(listener, make_app(desk, token, command))
        url = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
    thread = threading.Thread(target=server.serve_forever, args=[0.1], daemon=True)
    thread.start()
    if browser:  # A browser in the terminal would not return.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    return Review(url, file.path, command, server, thread)


def _file_to_write(dataset: Dataset, settings: Settings) -> Path:
    given = [source for source in settings.decision_sources if is_path(source)]
    named = [Path(source) for source in given if source]
    file = named[-1] if named else None if given else default_file(dataset)
    if file is None:
        raise InputError("The app needs a file for its answers. Name one with --decisions.")
    inputs = [dataset.path, *replace(settings, decisions=None).input_files]
    if file.exists() and any(each and each.exists() and file.samefile(each) for each in inputs):
        raise InputError(f"{file} is an input too. Choose another file with --decisions.")
    return file
