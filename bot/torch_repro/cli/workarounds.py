"""Puts the catalogues, the replies and the search for workarounds together."""

import os
import sys
from collections.abc import Sequence

from torch_repro.catalogue.loading import BUNDLED, load_folder
from torch_repro.catalogue.model import Entry
from torch_repro.catalogue.settings import bundled_url, own_url
from torch_repro.cli.config import Config
from torch_repro.comment.text import printable
from torch_repro.driver.finished import Inquiry
from torch_repro.driver.workarounds import with_workarounds
from torch_repro.finding import Finding
from torch_repro.reading.remedies import remedies_of
from torch_repro.report import Report


def load_catalogue(config: Config) -> list[Entry]:
    """A repository's own entries come first, and replace bundled ones of the same name."""
    settings = config.workarounds
    own = []
    if settings.catalogue:
        own = load_folder(settings.catalogue, own_url(settings, os.environ))
    names = {entry.name for entry in own}
    bundled = load_folder(BUNDLED, bundled_url(settings, os.environ))
    return [*own, *(entry for entry in bundled if entry.name not in names)]


def add_workarounds(
    inquiry: Inquiry, report: Report, entries: Sequence[Entry], config: Config
) -> Finding:
    """The verdict took minutes and stands without this, so no error here may cost it."""
    try:
        gpu = inquiry.case.device == "cuda"
        remedies = remedies_of(report, gpu=gpu, extra_packages=config.packages)
        return with_workarounds(inquiry, entries, remedies)
    except Exception as error:
        print(printable(f"looking for workarounds failed: {error!r}"), file=sys.stderr)
        return inquiry.finding
