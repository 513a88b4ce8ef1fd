"""A Claim: what the reporter says goes wrong."""

from typing import Annotated, Any

from pydantic import AfterValidator, model_validator

from torch_repro.util.values import Keyword, Value

# Values of `Claim.unobservable`, the complaints that no traceback or output shows.
UNSTATED = "behaviour"
MISSING_ERROR = "lack of an error"
RECOMPILATION, GRAPHS = "recompilation", "number of graphs"
SPEED, MEMORY, LEAK = "speed", "memory use", "growth of memory"
# Any other is one that a run cannot judge.
JUDGED_COMPLAINTS = (MISSING_ERROR, RECOMPILATION, GRAPHS, SPEED, MEMORY, LEAK)
FATAL_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGFPE", "SIGBUS", "SIGILL")


def _is_fatal(signal: str) -> str:
    if signal.upper() not in FATAL_SIGNALS:
        raise ValueError(f"it must be one of {', '.join(FATAL_SIGNALS)}")
    return signal.upper()


class QuotedError(Value):
    # The class as quoted, dotted or not; None where the quote lacks it.
    kind: str | None
    # All lines of the message, without log prefixes, "from user code" and Dynamo's advice.
    message: str
    # Source lines of the reporter's own frames, stripped, outermost first.
    user_lines: tuple[str, ...] = ()
    # The errors that led to this one, innermost first.
    causes: tuple["QuotedError", ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _with_both_keys(cls, data: Any) -> Any:
        """A case file may give only one. Defaults would change the digests that sweeps store."""
        return {"kind": None, "message": "", **data} if isinstance(data, dict) else data


class Claim(Value):
    # One for each quoted traceback or error line, the likeliest first.
    errors: tuple[QuotedError, ...] = ()
    crash_signal: Annotated[str, AfterValidator(_is_fatal)] | None = None
    hangs: bool = False
    # It says that the failure comes and goes.
    intermittent: bool = False
    # Quoted warnings that the report is about, not those that merely stand in a log.
    warnings: tuple[str, ...] = ()
    graph_break: bool = False
    # Quoted reasons for the graph break, and the source lines that they blame.
    graph_break_reasons: tuple[str, ...] = ()
    graph_break_lines: tuple[str, ...] = ()
    # It says that the script runs but gives a wrong or inconsistent result.
    wrong_result: bool = False
    # Blocks quoted as what the script prints, and as what it should print.
    outputs: tuple[str, ...] = ()
    expected_outputs: tuple[str, ...] = ()
    # A complaint that no traceback or output shows, such as "speed".
    unobservable: Keyword | None = None
    # Errors that the reporter wishes for, or raises on purpose. A run that ends in one has passed.
    expected_errors: tuple[QuotedError, ...] = ()
    # Quotes that may be the wrong result or the right one. Matching them decides nothing.
    unlabelled_outputs: tuple[str, ...] = ()
    unlabelled_errors: tuple[QuotedError, ...] = ()
    # Only the wording of the error is the complaint, so other words are not the same failure.
    about_message: bool = False
    # In a report of several bugs: the words that introduce this one.
    title: str = ""
    # The failed guards that the report quotes from Dynamo's log of recompilations.
    recompile_reasons: tuple[str, ...] = ()
    # It says that an older version did better, whether or not it names that version.
    regression: bool = False

    @property
    def is_loud(self) -> bool:
        """It names a failure that ends the script, or keeps it from ending."""
        return bool(self.errors or self.unlabelled_errors or self.crash_signal or self.hangs)


def means_values(claim: Claim) -> bool:
    """Whether a wrong value could be what the reporter means, whatever their words."""
    named = claim.unobservable not in (None, UNSTATED)
    return claim.wrong_result or not (claim.is_loud or claim.graph_break or claim.warnings or named)
