import os
import sys
from pathlib import Path

import pytest

from localkube.processes import output_of
from localkube.programs import KUBECTL, fetch

BIN = Path(sys.executable).parent


@pytest.fixture
async def environment(plane):
    folders = [str(await fetch(*KUBECTL)), str(BIN), os.environ["PATH"]]
    return os.environ | {"KUBECONFIG": str(plane.kubeconfig), "PATH": os.pathsep.join(folders)}


@pytest.fixture
def vcm(lab, environment):
    def run(verb, *flags):
        argv = [BIN / "watchbill", "lease", verb, "-n", lab.kube.namespace, *flags]
        return output_of(argv, env=environment)

    return run
