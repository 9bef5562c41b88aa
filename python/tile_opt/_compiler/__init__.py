"""The way to the compiler: requests to one resident process, through the disk cache."""

from collections.abc import Mapping
from typing import Any

from tile_opt._compiler import cache, process
from tile_opt._errors import (
    CompileError,
    Diagnostic,
    Error,
    InternalError,
    LaunchError,
    SimulationError,
    UsageError,
    warn,
)

_FAILURES: dict[str, type[Error]] = {
    "compile": CompileError,
    "simulation": SimulationError,
    "launch": LaunchError,
    "usage": UsageError,
}
_BUG_ADVICE = "This is a bug in tile-opt or a plugin. TILE_BACKTRACE=1 shows where it happened."


def request(
    name: str,
    parameters: Mapping[str, object],
    *,
    cached: bool = False,
    sources: Mapping[str, str] | None = None,
) -> Any:
    """Asks for an entry of the table in tools/tile-server/requests.ts. Both ways go JSON data and `bytes`.

    Failures are raised and warnings issued; `sources` gives them the text of files that are not on disk.
    An answer that follows from the parameters alone may be `cached`, and then needs no process next time.
    """

    def diagnostic(report: Mapping[str, Any]) -> Diagnostic:
        return Diagnostic.from_report(report).quoting(sources or {})

    key = cache.key_of(name, parameters) if cached else None
    reply = cache.read(key) if key else None
    if reply:
        for report in reply["diagnostics"]:
            warn(diagnostic(report))
    else:
        reply = process.ask(name, parameters, key, lambda report: warn(diagnostic(report)))
    failure = reply.get("failure")
    if not failure:
        return reply["result"]
    if failure["kind"] not in _FAILURES:
        raise InternalError(f"{failure['message']}\n{_BUG_ADVICE}")
    raise _FAILURES[failure["kind"]](failure["message"], [diagnostic(d) for d in failure["diagnostics"]])
