"""Runs the research agents in a home of their own against a scripted model, and kills them."""

import json
import multiprocessing
import os
import shutil
import signal
import sys
import threading
from collections import Counter

import pytest
from typer.testing import CliRunner

from cli.agents import model_client
from cli.main import app, main
from cli.output import Failure
from node.base.errors import Refusal
from node.base.home import Home, HomeError
from tests.support.model import ScriptedModel

# What `main` tells the user in a sentence.
_Told = Failure | HomeError | Refusal
# Each run that is to be killed is forked from a process that has loaded the code once.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        "verify.clients.models.endpoint",
        "cli.agents.research.pipeline",
        "cli.agents.investigate.pipeline",
    ]
)


def schema_of(request):
    return request["response_format"]["json_schema"]["schema"]


def rules_of(request):
    return request["messages"][0]["content"]


def question_of(request):
    return request["messages"][1]["content"]


def _command(arguments, environment):
    os.environ.update(environment)
    sys.argv = ["clawnode", *arguments]
    main()


class Laboratory:
    """`answers` has a function of the request for each form, which goes by its first field."""

    def __init__(self, node, folder, model, answers):
        self.node, self.folder, self.model, self.answers = node, folder, model, dict(answers)
        self.answered, self.process = Counter(), None
        self._trap, self._lock = None, threading.Lock()
        model.otherwise = self._answer
        self.move()

    def move(self):
        """To a new home, which uses the same node."""
        self.home = Home(self.folder / f"home{len(list(self.folder.glob('home*')))}")
        self.home.path.mkdir()
        shutil.copy(self.node.home.daemon, self.home.daemon)
        shutil.copy(self.node.home.operator_token, self.home.operator_token)

    def __call__(self, *arguments, status=0):
        result = CliRunner().invoke(app, ["--home", str(self.home.path), *map(str, arguments)])
        if not isinstance(result.exception, SystemExit | _Told | None):
            raise result.exception
        assert result.exit_code == status, (result.output, result.exception)
        result.said = result.output + (str(result.exception) if isinstance(result.exception, _Told) else "")
        result.lines = list(map(json.loads, result.stdout.splitlines())) if "--json" in arguments else None
        return result

    def report(self, *arguments, status=0):
        (report,) = self(*arguments, "--json", status=status).lines
        return report

    def start(self, *arguments):
        line = ["--home", str(self.home.path), *map(str, arguments), "--quiet"]
        self.process = _FORKS.Process(target=_command, args=[line, self.model.environment])
        self.process.start()

    def ended(self):
        self.process.join(120)
        return self.process.exitcode

    def kill_at(self, event, passes, *arguments):
        """Runs the command, and kills it when the event comes about once more than it `passes`."""
        with self._lock:
            self._trap = [event, passes]
            self.start(*arguments)
        assert self.ended() == -signal.SIGKILL

    def reach(self, event):
        """Says whether the run was killed here."""
        with self._lock:
            if not self._trap or self._trap[0] != event:
                return False
            self._trap[1] -= 1
            if self._trap[1] >= 0:
                return False
            self._trap = None
            os.kill(self.process.pid, signal.SIGKILL)
            return True

    def asked(self, form):
        return [one for one in self.model.asked if next(iter(schema_of(one)["properties"])) == form]

    def _answer(self, request):
        form = next(iter(schema_of(request)["properties"]))
        if not self.reach(form):
            with self._lock:
                self.answered[json.dumps(request)] += 1
        return self.answers[form](request)


@pytest.fixture
def lab(node, answers, tmp_path, monkeypatch):
    monkeypatch.setattr(model_client, "PAUSES_S", (0, 0))
    with ScriptedModel() as model:
        for name, value in model.environment.items():
            monkeypatch.setenv(name, value)
        laboratory = Laboratory(node, tmp_path, model, answers)
        yield laboratory
        if laboratory.process:
            laboratory.process.kill()
            laboratory.process.join()
