"""Keeps the one issue that says which tests a new torch has broken."""

from typing import Any, Literal

from github import Github

from torch_repro.github import markers
from torch_repro.github.client import calling
from torch_repro.github.markers import State
from torch_repro.github.payloads import Issue
from torch_repro.model.suite import SuiteResult
from torch_repro.util.errors import BadInputError, ReproError
from torch_repro.util.values import digest


def state_for(result: SuiteResult, before: State, about: str) -> State:
    """It tells whether the same tests are broken as before, and which must pass for it to close."""
    passing = set(map(_hash_of, result.passing_on_bad)) - set(map(_hash_of, result.unsteady))
    waiting = sorted({*map(_hash_of, result.broken), *({*before.tests} - passing)})
    report = digest(sorted(result.broken))[:16] if result.broken else ""
    # Too many to remember count as unknown.
    is_known = len(waiting) <= markers.MOST_TESTS and bool(before.tests or not before.report)
    return State(report=report, tests=(*waiting,) * is_known, about=_hash_of(about))


def _hash_of(text: str) -> str:
    return digest(text)[:8]


def change_for(
    issue: Issue | None, before: State, state: State, result: SuiteResult
) -> Literal["open", "closed"] | None:
    """The state to give the issue along with the new text, or None to leave it alone."""
    if issue and issue.state == "open" and not state.report:
        # Its tests may now fail on the good build too. Where they are unknown, any could be one.
        left = (
            state.tests
            if before.tests
            else {*result.failing_on_good, *result.unsteady} - {*result.passing_on_bad}
        )
        return None if left else "closed"
    # Whoever closed it while these tests were broken does not want to hear of them again.
    is_known = issue and issue.state != "open" and before.report == state.report
    return "open" if state.report and not is_known else None


def keep_issue(
    github: Github,
    repository: str,
    login: str,
    title: str,
    result: SuiteResult,
    text: str,
    about: str = "",
) -> str | None:
    """Gives the issue's address, if it was written to."""
    if result.unfinished:
        raise ReproError("the suite was stopped before its end, so the issue stays as it is")
    # The title that was asked for tells the issues apart, so a person may rename them.
    kind = markers.suite(_hash_of(title))
    issue = _find(github, repository, login, kind, _hash_of(about))
    before = markers.state_of(issue.body or "") if issue else State()
    state = state_for(result, before if issue and issue.state == "open" else State(), about)
    body = markers.mark(text, kind, state)
    if (change := change_for(issue, before, state, result)) is None:
        return None
    path = f"/repos/{repository}/issues"
    if issue:
        return _write(github, "PATCH", f"{path}/{issue.number}", body=body, state=change).html_url
    made = _write(github, "POST", path, title=title, body=body)
    if made.user and made.user.login.casefold() != login.casefold():
        raise BadInputError(
            f"the token writes as {made.user.login}, so the bot would not find its issue again: "
            f"set `github.bot_login: {made.user.login}` in the config"
        )
    return made.html_url


def _find(github: Github, repository: str, login: str, kind: str, about: str) -> Issue | None:
    """Anyone can type the marker, so the author must match too. The newest comes first."""
    with calling(f"list the issues of {repository}"):
        for listed in github.get_repo(repository).get_issues(state="all", creator=login):
            is_own = listed.user and listed.user.login.casefold() == login.casefold()
            is_alike = markers.state_of(listed.body or "").about in ("", about)
            if is_own and is_alike and markers.is_marked(listed.body or "", kind):
                return Issue(number=listed.number, body=listed.body, state=listed.state)
    return None


def _write(github: Github, method: str, path: str, **fields: Any) -> Issue:
    with calling("write the issue"):
        return Issue.model_validate(
            github.requester.requestJsonAndCheck(method, path, input=fields)[1]
        )
