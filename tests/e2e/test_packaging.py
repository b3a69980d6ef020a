"""Installed away from the checkout, as users install it."""

import sys
from pathlib import Path

import pytest

from dev.charts import ROOT
from localkube.processes import output_of

UV = Path(sys.executable).with_name("uv")


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_up_works_after_a_plain_install(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    requirement = f"watchbill @ git+file://{ROOT}"
    if source == "wheel":
        await output_of([UV, "build", "--wheel", "--out-dir", tmp_path, ROOT], timeout=300)
        [wheel] = tmp_path.glob("*.whl")
        requirement = f"{wheel}[all]"
    await output_of([UV, "venv", "--python", sys.executable, "venv"])
    pinned = ["--constraint", ROOT / "constraints.txt"]
    await output_of([UV, "pip", "install", "--python", "venv", *pinned, requirement], timeout=600)

    output = await output_of(["venv/bin/watchbill", "up", "--exit-when-ready"], timeout=300)
    assert "is Fulfilled" in output
    assert ("Leaving one out" in output) == (source == "git")
