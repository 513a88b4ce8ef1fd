"""A Claim: what the reporter says goes wrong."""

from enum import Enum, auto

from torch_repro.util.values import Value


class QuietSymptom(Enum):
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
    quiet: QuietSymptom | None = None
    # The failed guards that the report quotes from Dynamo's log of recompilations.
    recompile_reasons: tuple[str, ...] = ()
    # What the report quotes as the right behaviour, or raises on purpose.
    expected: Quotes = Quotes()
    # These may be the wrong result or the right one. Matching them decides nothing.
    unlabelled: Quotes = Quotes()
    # In a report of several bugs: the words that introduce this one.
    title: str = ""
    # The failure comes and goes.
    intermittent: bool = False
    # An older version is said to be faster, or to need less memory.
    regression: bool = False
    # It is not about the compiler, so a failure counts even if eager mode has it too.
    eager_counts: bool = False

    @property
    def names_failure(self) -> bool:
        """One that ends the script, or keeps it from ending."""
        return bool(self.errors or self.unlabelled.errors or self.crash_signal or self.hangs)

    @property
    def names_quiet_symptom(self) -> bool:
        """One that a run can judge."""
        return self.quiet not in (None, QuietSymptom.OTHER)

    @property
    def may_mean_values(self) -> bool:
        """A wrong value could be what the reporter means, whatever their words."""
        named = self.names_failure or self.graph_break or self.warnings or self.names_quiet_symptom
        return self.wrong_result or self.quiet == QuietSymptom.MISSING_ERROR or not named
