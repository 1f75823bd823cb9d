"""The results file: all that a measurement hands to the report."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime, timezone


@dataclass
class Timings:
    """Those of ptxgen or of one peer. `us` and `errors` are by case id, and a case is in at most one of them."""

    about: str = ""
    us: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)

    def record(self, case, us):
        self.errors.pop(case["id"], None)
        self.us[case["id"]] = us

    def fail(self, cases, reason):
        for case in cases:
            self.us.pop(case["id"], None)
            self.errors[case["id"]] = reason


@dataclass
class Results:
    device: str = ""
    runs: list = field(default_factory=list)
    cases: dict = field(default_factory=dict)
    floor_us: dict = field(default_factory=dict)
    timings: dict = field(default_factory=dict)

    @classmethod
    def load(cls, path):
        fields = json.loads(path.read_text())
        return cls(**fields | {"timings": {name: Timings(**each) for name, each in fields["timings"].items()}})

    def save(self, path):
        """Through a rename, so that a kill never leaves half a file."""
        partial = path.with_name(path.name + ".partial")
        partial.write_text(json.dumps(asdict(self), indent=1) + "\n")
        partial.replace(path)

    def begin_run(self, cases):
        self.runs.append(datetime.now(timezone.utc).isoformat(timespec="seconds"))
        self.cases |= {case["id"]: case for case in cases}

    def of(self, name):
        return self.timings.setdefault(name, Timings())

    def in_sets(self, *names):
        return [case for case in self.cases.values() if case["set"] in names]

    def us(self, name, case):
        return self.timings.get(name, Timings()).us.get(case["id"])

    def shares(self, name, cases):
        """The floor over the time, for the cases that have both."""
        timed = (case for case in cases if case["id"] in self.floor_us and self.us(name, case))
        return [self.floor_us[case["id"]] / self.us(name, case) for case in timed]

    def speeds(self, names, cases):
        """ptxgen's speed over that of the fastest of these peers in each case, by id, where both were timed."""
        speeds = {}
        for case in cases:
            theirs = [us for name in names if (us := self.us(name, case))]
            if theirs and self.us("ptxgen", case):
                speeds[case["id"]] = min(theirs) / self.us("ptxgen", case)
        return speeds
