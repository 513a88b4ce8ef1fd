"""A Claim: what the reporter says goes wrong."""

from enum import Enum, auto

from torch_repro.util.values import Value


class Complaint(Enum):
    """A failure that no traceback or output shows."""

    MISSING_ERROR = auto()
    RECOMPILATION = auto()
    GRAPHS = auto()
    SPEED = auto()
    MEMORY = auto()
    LEAK = auto()
    # No run can judge it.
    OTHER = auto()


class QuotedError(Value):
    # The class as quoted, dotted or not; None where the quote lacks it.
    kind: str | None
    # All lines of the message, without log prefixes, "from user code" and Dynamo's advice.
    message: str
    # Source lines of the reporter's own frames, stripped, outermost first.
    user_lines: tuple[str, ...] = ()
    # The errors that led to this one, innermost first.
    causes: tuple["QuotedError", ...] = ()


class Quotes(Value):
    errors: tuple[QuotedError, ...] = ()
    outputs: tuple[str, ...] = ()


class GraphBreak(Value):
    # The quoted reasons, and the source lines that they blame.
    reasons: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()


class Wording(Value):
    # In a report of several bugs: the words that introduce this one.
    title: str = ""
    # The failure comes and goes.
    intermittent: bool = False
    # An older version did better, whether or not the report names it.
    regression: bool = False
    # Only the error's words are the complaint, so other words are not the same failure.
    about_message: bool = False
    # It asks for a clear error, or for the one that eager mode gives.
    wants_error: bool = False
    # Nothing in it says that a value is wrong, so the values in comments may only illustrate.
    may_illustrate: bool = False
    # Elsewhere the sign of a zero is no error, and a compiler may change it.
    about_signed_zero: bool = False


class Claim(Value):
    # One for each quoted traceback or error line, the likeliest first.
    errors: tuple[QuotedError, ...] = ()
    crash_signal: str | None = None
    hangs: bool = False
    # Quoted warnings that the report is about, not those that merely stand in a log.
    warnings: tuple[str, ...] = ()
    graph_break: GraphBreak | None = None
    # The script runs but gives a wrong or inconsistent result, which these blocks quote.
    wrong_result: bool = False
    outputs: tuple[str, ...] = ()
    complaint: Complaint | None = None
    # The failed guards that the report quotes from Dynamo's log of recompilations.
    recompile_reasons: tuple[str, ...] = ()
    # What the reporter wishes for, or raises on purpose. A run that shows it has passed.
    expected: Quotes = Quotes()
    # These may be the wrong result or the right one. Matching them decides nothing.
    unlabelled: Quotes = Quotes()
    # All else that it quotes. One counts only where the reporter's build does what it says.
    passages: tuple[str, ...] = ()
    # What it says that a result should be, in its own words.
    wishes: tuple[str, ...] = ()
    wording: Wording = Wording()

    @property
    def is_loud(self) -> bool:
        """It names a failure that ends the script, or keeps it from ending."""
        return bool(self.errors or self.unlabelled.errors or self.crash_signal or self.hangs)

    @property
    def names_complaint(self) -> bool:
        """It has one that a run can judge."""
        return self.complaint not in (None, Complaint.OTHER)

    @property
    def may_mean_values(self) -> bool:
        """A wrong value could be what the reporter means, whatever their words."""
        other = self.is_loud or self.graph_break or self.warnings or self.names_complaint
        return self.wrong_result or not other
