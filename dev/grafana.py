"""Turns the short dashboard descriptions in dev/dashboards into Grafana's JSON.

A description has `title`, `variables` (a label, and a metric that has it) and `panels`. A panel
has `title`, `queries` (a legend, and its PromQL) and optionally `type` (timeseries, stat or
table), `unit`, `description` and `bad: above N`.
"""

from typing import Any

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_COLUMNS = 24


def dashboard(uid: str, description: dict[str, Any]) -> dict[str, Any]:
    panels = []
    x = y = row_height = 0
    for number, panel in enumerate(description["panels"], 1):
        width, height = (6, 4) if panel.get("type") == "stat" else (12, 8)
        if x + width > _COLUMNS or height != row_height:
            x, y = 0, y + row_height
        panels.append(
            {"id": number, "gridPos": {"x": x, "y": y, "w": width, "h": height}, **_panel(panel)}
        )
        x, row_height = x + width, height
    variables = [_variable(*pair) for pair in description.get("variables", {}).items()]
    return {
        "uid": uid,
        "title": description["title"],
        "tags": ["watchbill"],
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "templating": {
            "list": [
                {"name": "datasource", "type": "datasource", "query": "prometheus"},
                *variables,
            ]
        },
        "panels": panels,
    }


def _variable(label: str, metric: str) -> dict[str, Any]:
    return {
        "name": label,
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({metric}, {label})",
        "refresh": 2,  # whenever the time range changes
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def _panel(panel: dict[str, Any]) -> dict[str, Any]:
    kind = panel.get("type", "timeseries")
    steps: list[dict[str, Any]] = [{"color": "green", "value": None}]
    if "bad" in panel:
        # Grafana's steps include their bound.
        steps.append({"color": "red", "value": float(panel["bad"].removeprefix("above ")) + 1e-6})
    target = {
        "instant": kind != "timeseries",
        "format": "table" if kind == "table" else "time_series",
    }
    hide_time = [{"id": "organize", "options": {"excludeByName": {"Time": True}}}]
    return {
        "type": kind,
        "title": panel["title"],
        "description": panel.get("description", ""),
        "datasource": _SOURCE,
        # A rate needs two samples, and OTLP sends one a minute however often it is scraped.
        "interval": "1m",
        "fieldConfig": {
            "defaults": {
                "unit": panel.get("unit", "short"),
                "thresholds": {"mode": "absolute", "steps": steps},
            },
            "overrides": [],
        },
        "transformations": hide_time if kind == "table" else [],
        "targets": [
            {"refId": chr(ord("A") + index), "expr": query, "legendFormat": legend, **target}
            for index, (legend, query) in enumerate(panel["queries"].items())
        ],
    }
