import re

from dosa_pipeline.execution.progress import SweepProgress
from dosa_pipeline.planning.jobs import Job


def test_the_time_left_is_not_forecast_from_a_sliver_of_the_work():
    progress = SweepProgress()
    jobs = [Job("", None, "data", None, False, {0: "key"}, work) for work in (1, 5000, 5000)]
    for job in jobs:
        progress.expect(job)
    with progress.show() as bar:
        progress.advance(jobs[0], 1, 0)
        assert str(bar).endswith("? left, 1/3 fits")
        progress.advance(jobs[1], 1, 0)
        assert re.search(r"\d\d:\d\d left, 2/3 fits$", str(bar))
