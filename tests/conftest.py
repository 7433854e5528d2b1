import os
from pathlib import Path

import pytest
from hypothesis import settings

from project_copy import Project

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


SITE = "tests/site/"


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Folders run on every core. Single files do not, nor does a run with -s, --pdb or -n0."""
    option = config.option
    undecided = getattr(option, "numprocesses", 0) is None and not hasattr(config, "workerinput")
    watched = option.capture == "no" or option.usepdb
    if undecided and not watched and any(Path(path).is_dir() for path in config.args):
        option.numprocesses, option.maxprocesses = "logical", option.maxprocesses or 8
    return (yield)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class Together(LoadFileScheduling):
        """A file stays on one worker, as a notebook's cells must. So do all that share the site."""

        def _split_scope(self, nodeid):
            return SITE if nodeid.startswith(SITE) else super()._split_scope(nodeid)

    config.option.loadscopereorder = False
    return Together(config, log)


def pytest_collection_modifyitems(items):
    # Building the site is the longest job, and the other workers would wait for a late start.
    items.sort(key=lambda item: not item.nodeid.startswith(SITE))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    # Anything else can be installed, but a processor cannot.
    if report.skipped and os.environ.get("NO_SKIPS") and "processor" not in report.longrepr[2]:
        report.outcome, report.longrepr = "failed", f"NO_SKIPS is set. {report.longrepr[2]}"
    return report
