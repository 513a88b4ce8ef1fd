"""Decides the outcome of one attempt, by the checks of all symptoms that apply."""

from dataclasses import replace

from torch_repro.inquiry.judge.doubts import doubt_about_pass
from torch_repro.inquiry.judge.endings import cannot_run, ran_through
from torch_repro.inquiry.judge.model import JudgeInput, Judgement
from torch_repro.inquiry.judge.small_gpus import refused_by_gpu, skipped_on_gpu
from torch_repro.inquiry.judge.symptoms import checks_for


def judge(given: JudgeInput) -> Judgement:
    if obstacle := refused_by_gpu(given):
        return cannot_run(obstacle)
    judgement = _by_symptoms(given)
    if judgement.outcome != "same_failure" and (obstacle := skipped_on_gpu(given)):
        return cannot_run(obstacle)
    return judgement


def _by_symptoms(given: JudgeInput) -> Judgement:
    decided = filter(None, (check.decide(given) for check in checks_for(given.claim)))
    if not ran_through(given.seen):
        return next(decided)
    made, confirmed = list(decided), given.confirmed
    if made and made[0].symptom == "missing_error":
        # What the script caught is the very thing that this check has weighed.
        return made[0]
    eager_runs = max((judgement.eager_runs for judgement in made), default=0)
    same = [judgement for judgement in made if judgement.outcome == "same_failure"]
    # Once the failure is known, only doubts of its own kind stand in the way of a pass.
    relevant = [one for one in made if not confirmed or one.symptom in confirmed.symptoms]
    doubts = [
        one for one in (*relevant, doubt_about_pass(given)) if one and one.outcome != "passes"
    ]
    # A measure is worth comparing only where nothing else is in doubt.
    doubts.sort(key=lambda judgement: bool(judgement.measures))
    passes = sorted(relevant, key=lambda judgement: not judgement.summary)
    judgement = next(iter(same or doubts or passes), Judgement("passes"))
    return replace(judgement, eager_runs=eager_runs)
