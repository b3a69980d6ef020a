"""Lists Dynatrace's problems, for a test or a transform to judge."""

from typing import Any

from probing.clients.stores.servers import Timed
from probing.clients.web import logins
from probing.clients.web.api import JsonApi, Query, Shape
from probing.clients.web.tls import Trust
from probing.clients.web.visit import Visit, parse_url
from probing.probe import Context, Failure, Inconclusive, Invalid, Result, deadline
from probing.probe.fields import EnvVar, Open
from probing.text import some_of

SECONDS = 60
MAX_PROBLEMS = 10_000
_LARGEST_PAGE = 500


class Dynatrace(Timed):
    host: str = ""
    """Such as abc123.live.dynatrace.com, or HOST/e/ENVIRONMENT for Dynatrace Managed."""
    scheme: str = "https"
    api_key: EnvVar | None = None
    """A token with the scope problems.read."""
    connection: str = ""
    """connection://NAME: a Secret with the keys url and password."""

    @property
    def target(self) -> str:
        return self.host or self.connection

    def validate(self) -> None:
        super().validate()
        self.require(host=self.target, apiKey=self.api_key or self.connection)
        if self.scheme not in ("", "http", "https"):
            raise ValueError("scheme must be http or https")


class _Page(Shape):
    problems: list[Open]
    next_page_key: str | None = None


async def probe(spec: Dynatrace, context: Context, result: Result) -> None:
    stored = await context.stored_connection(spec.connection)
    token = await context.value(spec.api_key, secret=True) or stored.get("password", "")
    host = (spec.host or stored.get("url", "")).strip().rstrip("/")
    if not (host and token.strip()):
        raise Invalid("a host and an apiKey are needed")
    url = parse_url(host if "://" in host else f"{spec.scheme or 'https'}://{host}")
    login, found = logins.authorized(f"Api-Token {token.strip()}"), list[Open]()
    with Visit(context, await Trust.of(None, context)) as visit:
        api, query = JsonApi("Dynatrace", visit, login, context), {"pageSize": _LARGEST_PAGE}
        async with deadline(spec.timeout or context.timeout(SECONDS)):
            async for page in api.pages(url / "api/v2/problems", query, _Page, _following):
                if len(found := found + page.problems) > MAX_PROBLEMS:
                    raise Inconclusive(
                        f"there are more than the limit of {MAX_PROBLEMS:,} problems"
                    )
    try:
        result.data["results"] = problems = list(map(_described, found))
    except (LookupError, TypeError, AttributeError):
        raise Failure(f"{url.host} does not answer as Dynatrace does") from None
    unsolved = sorted(str(it["name"]) for it in problems if it.get("status") == "OPEN")
    if unsolved and not spec.test and context.judges_findings(spec):
        result.fail(f"open problems: {some_of(unsolved)}")


def _following(page: _Page, _: object) -> Query | None:
    """Dynatrace refuses any other parameter beside this one."""
    return {"nextPageKey": page.next_page_key} if page.next_page_key else None


def _described(problem: Open) -> dict[str, Any]:
    """Dynatrace's own fields, and the names that canary-checker has for some of them."""
    labels = {tag["key"]: tag.get("value") or "" for tag in problem.get("entityTags") or ()}
    title, severity = problem["title"], problem.get("severityLevel", "")
    return problem | {"name": title, "severity": severity, "labels": labels}
