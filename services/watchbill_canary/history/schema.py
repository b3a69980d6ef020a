"""The tables, in SQL that SQLite and PostgreSQL both take. Times are microseconds since 1970."""

from k8score import Error

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

VERSIONS = "CREATE TABLE IF NOT EXISTS watchbill_migrations (version INTEGER PRIMARY KEY)"
VERSION = "SELECT COALESCE(MAX(version), 0) FROM watchbill_migrations"

# Append only. The prefix keeps clear of canary-checker's tables, should --db name its database.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE watchbill_checks (
            key BIGINT PRIMARY KEY, canary TEXT NOT NULL, root TEXT NOT NULL,
            spec BIGINT NOT NULL, checked BIGINT NOT NULL, retired BIGINT, item TEXT NOT NULL
        )""",
        "CREATE INDEX watchbill_checks_by_canary ON watchbill_checks (canary)",
        """CREATE TABLE watchbill_results (
            key BIGINT NOT NULL, at BIGINT NOT NULL, outcome SMALLINT NOT NULL,
            duration BIGINT NOT NULL, message TEXT NOT NULL, error TEXT NOT NULL, detail TEXT,
            PRIMARY KEY (key, at)
        ) {clustered}""",
        """CREATE TABLE watchbill_rollups (
            key BIGINT NOT NULL, span BIGINT NOT NULL, at BIGINT NOT NULL,
            passed BIGINT NOT NULL, failed BIGINT NOT NULL, duration BIGINT NOT NULL,
            PRIMARY KEY (key, span, at)
        ) {clustered}""",
        "CREATE TABLE watchbill_trees (id TEXT PRIMARY KEY, tree TEXT NOT NULL)",
    ),
)

GENERATED = "canary <> root AND retired IS NULL"

# These leave the version as it is. An earlier release refuses a higher one, and must be able to
# share the database during an upgrade. Each row's last column says when it was written.
ADDITIONS = (
    """CREATE TABLE IF NOT EXISTS watchbill_incidents (
        id TEXT PRIMARY KEY, key BIGINT NOT NULL, namespace TEXT NOT NULL, canary TEXT NOT NULL,
        kind TEXT NOT NULL, started BIGINT NOT NULL, closed BIGINT, item TEXT NOT NULL,
        written BIGINT NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS watchbill_incidents_by_key ON watchbill_incidents (key, started)",
    "CREATE INDEX IF NOT EXISTS watchbill_incidents_by_start ON watchbill_incidents (started)",
    "CREATE INDEX IF NOT EXISTS watchbill_incidents_by_close ON watchbill_incidents (closed)",
    "CREATE INDEX IF NOT EXISTS watchbill_incidents_by_age ON watchbill_incidents (written)",
    """CREATE TABLE IF NOT EXISTS watchbill_deliveries (
        incident TEXT NOT NULL, destination TEXT NOT NULL, closed SMALLINT NOT NULL,
        at BIGINT NOT NULL, written BIGINT NOT NULL, PRIMARY KEY (incident, destination)
    )""",
    "CREATE INDEX IF NOT EXISTS watchbill_deliveries_by_age ON watchbill_deliveries (written)",
    """CREATE TABLE IF NOT EXISTS watchbill_spans (
        key BIGINT NOT NULL, started BIGINT NOT NULL, ended BIGINT NOT NULL, up SMALLINT NOT NULL,
        written BIGINT NOT NULL, PRIMARY KEY (key, started)
    ) {clustered}""",
    """CREATE TABLE IF NOT EXISTS watchbill_windows (
        id TEXT PRIMARY KEY, ended BIGINT NOT NULL, item TEXT NOT NULL, written BIGINT NOT NULL
    )""",
    f"CREATE INDEX IF NOT EXISTS watchbill_generated ON watchbill_checks (root) WHERE {GENERATED}",
    # The checks whose state, message or listing has changed lately.
    "CREATE TABLE IF NOT EXISTS watchbill_news (key BIGINT PRIMARY KEY, written BIGINT NOT NULL)",
    "CREATE INDEX IF NOT EXISTS watchbill_news_by_age ON watchbill_news (written)",
)

LAST_ADDITION = "watchbill_news"
ADD_NEWS = (
    "INSERT INTO watchbill_news {} ON CONFLICT (key) DO UPDATE SET written = excluded.written"
)

# `outcome` is an index into OUTCOMES. Invalid results count neither way.
PASSED, FAILED, INVALID = 0, 1, 2
_TOTALS = f"""SUM(CASE WHEN outcome = {PASSED} THEN 1 ELSE 0 END),
    SUM(CASE WHEN outcome = {PASSED} THEN 0 ELSE 1 END), SUM(duration)"""


class Unavailable(Error):
    """The database is down, full or of a newer version."""


def key_of(check_id: str) -> int:
    """63 bits of a check's id, which is a hash already. Raises ValueError for other text."""
    if len(digits := check_id.replace("-", "")) != 32 or not digits.isalnum():
        raise ValueError("not a UUID")
    number = int(digits, 16)
    return (number ^ number >> 64) & (2**63 - 1)


def pending(version: int, clustered: str, *, added: bool = False) -> list[str]:
    """The statements that bring a database up to date. `added` says that it has the additions."""
    if version > len(MIGRATIONS):
        raise Unavailable(f"its schema is version {version}, and ours is {len(MIGRATIONS)}")
    steps = [
        statement
        for number, migration in enumerate(MIGRATIONS[version:], version + 1)
        for statement in (*migration, f"INSERT INTO watchbill_migrations VALUES ({number})")
    ]
    # `CREATE INDEX IF NOT EXISTS` would lock out the writes of the other replicas at every start.
    additions = () if added else ADDITIONS
    return [statement.format(clustered=clustered) for statement in (*steps, *additions)]


def micro(seconds: float) -> int:
    # The fraction is rounded alone, as datetime does, so a time that we show finds its result.
    whole, fraction = divmod(seconds, 1)
    return int(whole) * SECOND + round(fraction * SECOND)


def totals_of_results(window: int, where: str) -> str:
    """The start, passes, failures and total duration of each window of the check `$1`."""
    return f"""SELECT at / {window} * {window}, {_TOTALS} FROM watchbill_results
        WHERE key = $1 AND outcome <> {INVALID} AND {where} GROUP BY 1"""


def totals_of_rollups(span: int, window: int, where: str) -> str:
    return f"""SELECT at / {window} * {window}, SUM(passed), SUM(failed), SUM(duration)
        FROM watchbill_rollups WHERE key = $1 AND span = {span} AND {where} GROUP BY 1"""


def last_rollup(span: int) -> str:
    """Where the latest roll-up of the check `$1` starts. All before it are complete."""
    return f"(SELECT COALESCE(MAX(at), 0) FROM watchbill_rollups WHERE key = $1 AND span = {span})"
