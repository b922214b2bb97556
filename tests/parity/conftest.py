import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A parity test that did not run has shown nothing."""
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a parity test skipped: {report.longrepr}"
    return report
