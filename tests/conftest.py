import pytest
from hypothesis import HealthCheck, settings

from hsrnn_dist.cli import main
from hsrnn_dist.ray_session import ray_session
from tests.support import isolate, s3_server

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


isolate()


@pytest.fixture(scope="session")
def cluster():
    with ray_session():
        yield


@pytest.fixture(scope="session")
def s3():
    with s3_server() as bucket:
        yield bucket


@pytest.fixture(params=["local", "s3"])
def place(request, tmp_path):
    """An empty folder, on disk and then on S3."""
    return f"{request.getfixturevalue('s3')}/{tmp_path.name}" if request.param == "s3" else str(tmp_path)


@pytest.fixture
def hsrnn(capsys):
    """Runs the command in this process, and returns its exit status, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def refusal(hsrnn):
    """Runs a command that must end with exit status 2, and returns the one line that says why."""

    def run(*arguments):
        status, _, errors = hsrnn(*arguments)
        assert status == 2 and "Traceback" not in errors
        (line,) = [line for line in errors.splitlines() if line.startswith("error: ")]
        assert errors.endswith(line + "\n")
        return line

    return run
