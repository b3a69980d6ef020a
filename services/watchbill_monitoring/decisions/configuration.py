"""The files in a stack's ConfigMap."""

from functools import cache

from k8score import dump_yaml
from watchbill_monitoring.decisions.default_jobs import default_jobs
from watchbill_monitoring.decisions.default_rules import default_groups
from watchbill_monitoring.decisions.stack import CONFIG_FOLDER, Stack
from watchbill_monitoring.decisions.validation.jobs import (
    check_alertmanagers,
    check_remote_write,
    checked_jobs,
)
from watchbill_monitoring.decisions.validation.rules import checked_rules
from watchbill_monitoring.decisions.validation.syntax import check_labels, within

FILES = MAIN, RULES, CUSTOM_RULES = "prometheus.yaml", "rules.yaml", "rules-custom.yaml"


def render_files(stack: Stack) -> dict[str, str]:
    """Raises InvalidContent if Prometheus would refuse what the user supplied."""
    with within("externalLabels"):
        check_labels(stack.external_labels, stack.major)
    check_remote_write(stack.remote_write, stack.major)
    check_alertmanagers(stack.alertmanagers)
    labels = stack.external_labels
    if stack.major > 2:  # it would take $NAME for a variable of its environment
        labels = {name: value.replace("$", "$$") for name, value in labels.items()}
    sections = {
        "global": {
            "scrape_interval": "30s",
            "evaluation_interval": "30s",
            "external_labels": labels,
        },
        "rule_files": [f"{CONFIG_FOLDER}/rules*.yaml"],
        "alerting": stack.alertmanagers and {"alertmanagers": stack.alertmanagers},
        "remote_write": stack.remote_write,
    }
    defaults = default_jobs(stack)
    jobs = dump_yaml([defaults]) if defaults else ""
    jobs += checked_jobs(stack.custom.custom_scraping_configs, stack.enabled_jobs, stack.major)
    main = dump_yaml([{name: section for name, section in sections.items() if section}])
    files = {
        MAIN: main + (f"scrape_configs:\n{jobs}" if jobs else "scrape_configs: []\n"),
        RULES: "" if stack.custom.disable_default_rules else _default_rules(stack.enabled_jobs),
        CUSTOM_RULES: checked_rules(stack.custom.custom_rules, stack.major),
    }
    return {name: text for name, text in files.items() if text}


@cache  # there are only a few sets of jobs
def _default_rules(jobs: tuple[str, ...]) -> str:
    return dump_yaml([{"groups": default_groups(jobs)}])
