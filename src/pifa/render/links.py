"""URL fragments that apply an evidence filter to a page's utterance list. `scripts/query.js` reads them."""

from urllib.parse import urlencode

from pifa.formatting import shorten_id
from pifa.render.elements import Evidence


def build_evidence_url(evidence: Evidence | None) -> str | None:
    """Return the fragment for `evidence`, or None if it has no condition.

    >>> build_evidence_url(Evidence(system="new", other_system="old", levels={"snr": "<=5"}))
    '#system=new&against=old&level%3Asnr=%3C%3D5&sort=change'
    """
    if evidence is None:
        return None
    parameters = {
        "system": evidence.system,
        "against": evidence.other_system,
        **{f"level:{factor}": level for factor, level in evidence.levels.items()},
        "id": evidence.utterance_id and shorten_id(evidence.utterance_id),
        "cause": evidence.cause,
        "search": evidence.word,
        "sort": "change" if evidence.other_system else None,
    }
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"#{query}" if query else None
