"""A minimal controller that writes the status of new objects, beside three others."""

import asyncio
import os
import sys
from pathlib import Path

import k8score
from benchmarks.contenders.on_k8score import Widget
from benchmarks.report import main, ratios
from localkube.processes import running
from tests.harness import cpu_seconds, install_crd, until
from tests.harness.go import go_program


async def cpu_per_object(bench, contender, count):
    """In milliseconds, from the first create to the last status. Starting up is left out."""
    plane, namespace = bench.plane, (await bench.kube.new_namespace()).namespace

    async def handled(names):
        bodies = ({"metadata": {"name": n, "namespace": namespace}} for n in names)
        await asyncio.gather(
            *(bench.client.create(Widget, body | {"spec": {"size": 1}}) for body in bodies)
        )

        async def all_done():
            return all(widget.status for widget in await bench.client.list(Widget, namespace))

        await until(all_done, 1200, longest_pause=2)

    script = Path(__file__).with_name("contenders") / f"on_{contender}.py"
    access = {"SERVER": plane.url, "CA": str(plane.ca_file), "TOKEN": plane.token}
    env = os.environ | access | {"KUBECONFIG": str(plane.kubeconfig)}
    is_go = contender == "controller-runtime"
    argv = [await go_program("contender")] if is_go else [sys.executable, script]
    argv.append(namespace)
    async with running(argv, log=bench.folder / f"{namespace}.log", env=env) as process:
        await handled(["first"])
        before = cpu_seconds(process.pid)
        await handled(f"w{n}" for n in range(count))
        return (cpu_seconds(process.pid) - before) * 1000 / count


async def measure(bench):
    await bench.cluster()
    await install_crd(bench.plane, k8score.crd(Widget))
    count = round(2000 * bench.scale)
    cpu = {"k8score": [], "aiohttp": [], "kopf": [], "controller-runtime": []}
    for _ in range(bench.rounds):
        for contender, values in cpu.items():
            values.append(await cpu_per_object(bench, contender, count))
    for contender, values in cpu.items():
        bench.figure(f"Status for {count} objects, CPU each, on {contender}", "ms", values)
    for contender, target in {"kopf": 0.2, "aiohttp": 1.25, "controller-runtime": 0.6}.items():
        against = ratios(cpu["k8score"], cpu[contender])
        bench.figure(f"k8score against {contender}", "x", against, target)


if __name__ == "__main__":
    main(measure)
