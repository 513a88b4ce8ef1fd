"""The stage that looks for workarounds in the catalogues, the replies and the compile options."""

from collections.abc import Sequence

from torch_repro.cancellation import CancelledError
from torch_repro.catalogue.model import Entry
from torch_repro.driver.workaround_search import WorkaroundSearch
from torch_repro.finding import Finding
from torch_repro.inquiry.workarounds.shown_failure import shown_failure
from torch_repro.pipeline.context import Context
from torch_repro.pipeline.result import Result
from torch_repro.reading.scripts.remedies import Remedy, remedies_of

OUT_OF_TIME = "The time budget ran out before all workarounds were tried."
NOT_ALL_TRIED = "Not all workarounds could be tried; the log says why."


def find_workarounds(result: Result, context: Context) -> Finding:
    """The verdict took minutes and stands without this, so no error here may cost it."""
    config = context.config
    if not (config.workarounds.enabled and result.report):
        return result.finding
    try:
        gpu = result.case.device == "cuda"
        remedies = remedies_of(result.report, gpu=gpu, extra_packages=result.case.extra_packages)
        return with_workarounds(result, context.catalogue, remedies)
    except Exception as error:
        context.progress.say(f"looking for workarounds failed: {error!r}")
        return result.finding


def with_workarounds(
    result: Result, entries: Sequence[Entry], remedies: Sequence[Remedy]
) -> Finding:
    """What is known when the time budget runs out, or a sandbox breaks, is kept."""
    finding, executor = result.finding, result.executor
    failure = shown_failure(result.case, result.history, finding)
    if executor is None or failure is None:
        return finding
    search = WorkaroundSearch(failure, finding, executor, entries, remedies)
    try:
        search.run()
    except CancelledError:
        finding = finding.with_notes(OUT_OF_TIME)
    except Exception as error:
        executor.progress.say(f"trying workarounds failed: {error!r}")
        finding = finding.with_notes(NOT_ALL_TRIED)
    return finding.changed(**search.found())
