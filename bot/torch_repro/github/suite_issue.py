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


def state_for(result: SuiteResult) -> State:
    """It tells whether the same tests are broken as before."""
    tests = [*result.unsearched, *(test for one in result.breakages for test in one.tests)]
    return State(report=digest(sorted(tests))[:16] if tests else "")


def change_for(issue: Issue | None, state: State) -> Literal["open", "closed"] | None:
    """The state to give the issue along with the new text, or None to leave it alone."""
    if issue and issue.state == "open":
        return "open" if state.report else "closed"
    # Whoever closed it while these tests were broken does not want to hear of them again.
    is_known = issue and markers.state_of(issue.body or "").report == state.report
    return "open" if state.report and not is_known else None


def keep_issue(
    github: Github, repository: str, login: str, title: str, result: SuiteResult, text: str
) -> str | None:
    """Gives the issue's address, if it was written to."""
    if result.unfinished:
        raise ReproError("the suite was stopped before its end, so the issue stays as it is")
    # The title that was asked for tells the issues apart, so a person may rename them.
    kind, state = markers.suite(digest(title)[:8]), state_for(result)
    issue, body = _find(github, repository, login, kind), markers.mark(text, kind, state)
    if (change := change_for(issue, state)) is None:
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


def _find(github: Github, repository: str, login: str, kind: str) -> Issue | None:
    """Anyone can type the marker, so the author must match too. The newest comes first."""
    with calling(f"list the issues of {repository}"):
        for listed in github.get_repo(repository).get_issues(state="all", creator=login):
            is_own = listed.user and listed.user.login.casefold() == login.casefold()
            if is_own and markers.is_marked(listed.body or "", kind):
                return Issue(number=listed.number, body=listed.body, state=listed.state)
    return None


def _write(github: Github, method: str, path: str, **fields: Any) -> Issue:
    with calling("write the issue"):
        return Issue.model_validate(
            github.requester.requestJsonAndCheck(method, path, input=fields)[1]
        )
