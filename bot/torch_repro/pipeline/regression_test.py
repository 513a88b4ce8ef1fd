"""Makes a regression test of a minimized script, and checks it on the builds."""

from torch_repro.driver.minimize_runs import MinimizeRuns
from torch_repro.finding import Finding
from torch_repro.inquiry.minimize.regression_tests import drafts, has_passed
from torch_repro.inquiry.minimize.searching import StoppedError
from torch_repro.inquiry.minimize.targets import Target
from torch_repro.privacy import private_variables
from torch_repro.subject import subject_runs


def regression_test(script: str, target: Target, finding: Finding, runs: MinimizeRuns) -> str:
    """The first draft that fails on the bad build and passes on each good one."""
    bad, good = target.bad, target.good
    # The test is published, so it takes these from the environment in which it is run.
    private = private_variables(finding.options.env)
    env = {name: value for name, value in target.repro.env.items() if name not in private}
    repro = target.repro.model_copy(update={"script": script, "env": env})
    summaries = (
        run.summary for name, run in subject_runs(finding) if name in bad.probe.builds.values()
    )
    failed = runs.observe(bad, script)
    passed = runs.observe(good[-1], script) if good and finding.symptom == "wrong_output" else None
    for draft in drafts(repro, finding.symptom, next(summaries, ""), failed, passed):
        spec = draft.spec.model_copy(update={"env": private})
        if draft.shows(runs.run(bad, spec)) and all(
            has_passed(runs.run(control, spec)) for control in good
        ):
            return draft.source
    if finding.symptom == "wrong_output" and not good:
        raise StoppedError("no build is known that gives the right output")
    raise StoppedError("in the form of a test, the script did not do the same as by itself")
