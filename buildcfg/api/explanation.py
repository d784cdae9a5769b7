"""`explain`: from a pasted error or a whole log to the rules behind it."""

import io
from typing import IO

from buildcfg.logs.explanation import Explanation, explanations
from buildcfg.logs.names import likelihood
from buildcfg.logs.symptoms import find_symptoms
from buildcfg.rules import all_rules


def explain(log: str | IO[bytes]) -> list[Explanation]:
    """One explanation for each known cause, in the order of the log; none if it shows none."""
    stream = io.BytesIO(log.encode(errors="replace")) if isinstance(log, str) else log
    return explanations(find_symptoms(stream, all_rules(), likelihood))
