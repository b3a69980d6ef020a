"""No command, route or view can be left out of the benchmark that times them all."""

from benchmarks.sweep import commands, finding, routes, views


def test_every_command_has_a_way_to_be_run():
    assert sorted(finding.commands()) == sorted([*commands.WAYS, *commands.EXEMPT])


def test_every_route_has_a_way_to_be_called():
    assert sorted(finding.routes()) == sorted(routes.WAYS)


def test_every_view_has_a_way_to_be_opened():
    assert sorted(finding.views()) == sorted(views.WAYS)
