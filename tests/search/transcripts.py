"""Reads the files in `searches/` and `verdicts/`: a report, and what each build does with it.

A file holds one case, or several that each start with `== name ==`. After the report's text,
`-- builds --` has a line for each behaviour:

    2.3.0 2.4.0: line 3 prints 0.5 & line 4 raises ValueError: too small
    script 2 on 2.3.0 eager: passes

"&" joins the parts of one behaviour, and "|" those that a build's attempts show in turn. A mode
such as `eager` or `stressed` without a line of its own behaves as the script does as written.
"""

import re
from datetime import date

from tests.search.world import attempt
from torch_repro.model.attempt import SCRIPT, Frame, Observation, Raised, Thrown
from torch_repro.model.case import Case
from torch_repro.model.options import Options
from torch_repro.model.report import Report
from torch_repro.reading.read import read

MODES = ("eager", "float64", "filled", "bare", "stressed")


def observation(does):
    if does == "has no wheel":
        return None
    seen = {"exit_code": 0, "caught": (), "prints": ()}
    for part in does.split(" & "):
        if found := re.fullmatch(r"line ([\d>]+) (raises|catches) ([\w.]+):? ?(.*)", part):
            frames = [Frame(file=SCRIPT, line=at, name="f") for at in found[1].split(">")]
            frames.append(Frame(file="/opt/torch/site-packages/torch/x.py", line=1, name="g"))
            is_own = "assert" in found[3].lower() or found[4].endswith(" (its own)")
            words = found[4].removesuffix(" (its own)")
            raised = Raised(kind=found[3], message=words, frames=frames[: -1 if is_own else None])
            error = Thrown(chain=(raised,), traceback=f"{found[3]}: {words}")
            if found[2] == "raises":
                seen |= {"exit_code": 1, "uncaught": error}
            else:
                seen["caught"] += (error,)
        elif found := re.fullmatch(r"line (\d+) prints (.*)", part):
            seen["prints"] += ((int(found[1]), found[2].replace("\\n", "\n") + "\n"),)
        elif found := re.fullmatch(r"(reaches|exits with|crashes with) (.*)", part):
            numbers = map(int, re.findall(r"\d+", found[2]))
            seen |= {
                "reaches": {"reached": (*numbers,)},
                "exits with": {"exit_code": found[2]},
                "crashes with": {"exit_code": None, "signal": found[2]},
            }[found[1]]
        else:
            stalls = {"exit_code": None, "limit": "time", "seconds": 300}
            seen |= {"passes": {}, "compiles": {"compiled": True}, "stalls": stalls}[part]
    return Observation(**seen, stdout="".join(text for _, text in seen["prints"]))


class Transcript:
    def __init__(self, text):
        sections = re.split(r"^-- (\w+) --\n", text, flags=re.MULTILINE)
        self.report, self.sections = sections[0], dict(zip(*[iter(sections[1:])] * 2, strict=True))
        self._does = {}
        for line in self.sections["builds"].strip().splitlines():
            script, where, does = re.fullmatch(r"(?:script (\d) on )?(.*?): (.*)", line).groups()
            mode = next((one for one in where.split() if one in MODES), "as_written")
            for version in where.removesuffix(mode).split():
                self._does[int(script or 1) - 1, version, mode] = does.split(" | ")

    def case(self):
        title, body = self.report.split("\n", 1)
        versions = dict.fromkeys(version for _, version, _ in self._does)
        dates = {version: date(2020 + at, 1, 1) for at, version in enumerate(versions)}
        options = Options.model_validate_json(self.sections.get("options", "{}"))
        return Case(read(Report(title=title, body=body), gpu=False), dates, options)

    def does(self, probe):
        own = (probe.candidate, probe.version)
        turns = self._does.get((*own, probe.mode)) or self._does[*own, "as_written"]
        return turns[probe.repeat % len(turns)]

    def attempt(self, probe):
        seen = observation(self.does(probe))
        if seen and probe.mode == "bare":
            seen = seen.but(prints=(), caught=(), reached=None, compiled=False)
        return attempt(seen and seen.but(compiled=seen.compiled and probe.mode != "eager"))


def cases_in(path):
    _, *named = re.split(r"^== (.*) ==\n", path.read_text(), flags=re.MULTILINE)
    return dict(zip(named[::2], map(Transcript, named[1::2]), strict=True))
