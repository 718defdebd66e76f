"""Fixtures. A test that takes `deployment` runs once on each back end."""

import os
import secrets
import time
from collections.abc import Generator, Iterator
from contextlib import closing

import pytest

from harness.aws import FUNCTIONS, Aws
from harness.deployment import Deployment
from harness.fragile import FragileAws
from harness.local import Local
from harness.receiver import Receiver
from harness.tools import NO_ENDPOINT, aws_environment
from harness.traffic import Judge

LOG_TAIL_CHARACTERS = 4000


def pytest_configure() -> None:
    for variable in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[variable]
    os.environ.update(aws_environment(NO_ENDPOINT))


@pytest.fixture(scope="session")
def local(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Local]:
    with closing(Local(tmp_path_factory.mktemp("local"))) as deployment:
        yield deployment


@pytest.fixture(scope="session")
def aws(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Aws]:
    with closing(Aws(tmp_path_factory.mktemp("aws"))) as deployment:
        # The tests say when the scheduler runs. Two runs at once would fetch a bot's updates twice.
        rule = deployment.resources["SchedulerFunctionSchedule"]
        deployment.client("events").disable_rule(Name=rule)
        yield deployment


@pytest.fixture(scope="session", params=["local", "aws"])
def deployment(request: pytest.FixtureRequest) -> Deployment:
    chosen: Deployment = request.getfixturevalue(request.param)
    return chosen


@pytest.fixture
def own_local(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Local]:
    """A server that no other test shares, to kill or damage."""
    with closing(Local(tmp_path_factory.mktemp("local"))) as deployment:
        yield deployment


@pytest.fixture(scope="session")
def fragile_stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[FragileAws]:
    with closing(FragileAws(tmp_path_factory.mktemp("aws"))) as deployment:
        yield deployment


@pytest.fixture
def own_aws(fragile_stack: FragileAws) -> FragileAws:
    """A stack to damage, mended of whatever the last test did to it."""
    fragile_stack.sqs.purge_queue(QueueUrl=fragile_stack.queue_url("DeadLetter"))
    fragile_stack.invoke("resurrect")
    return fragile_stack


@pytest.fixture
def judge() -> Iterator[Judge]:
    with closing(Judge()) as server:
        yield server


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    with closing(Receiver()) as server:
        yield server


@pytest.fixture
def name() -> str:
    """A name for a route or connection that no other test on the shared deployment uses."""
    return f"t{secrets.token_hex(5)}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Shows the server's side of a failure."""
    report = yield
    if report.failed and report.when == "call":
        since = time.time() - report.duration - 1
        fixtures = getattr(item, "funcargs", {}).values()
        for used in {fixture for fixture in fixtures if isinstance(fixture, Deployment)}:
            if isinstance(used, Aws):
                logs = {function: used.function_log(function, since) for function in FUNCTIONS}
            else:
                logs = {"serve": used.log.read_text(errors="replace")}
            for source, text in logs.items():
                if text:
                    report.sections.append((f"{source} log", text[-LOG_TAIL_CHARACTERS:]))
    return report
