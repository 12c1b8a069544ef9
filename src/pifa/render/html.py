"""Renders a result as a self-contained HTML page, or as an HTML fragment for notebooks."""

from base64 import b64encode
from collections.abc import Callable
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pifa.render.charts import Chart
from pifa.render.document import Document
from pifa.render.elements import Evidence, Figure
from pifa.render.examples import MAX_TEXT_MEGABYTES, Examples
from pifa.render.links import build_evidence_url

_templates = Environment(
    loader=PackageLoader("pifa.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}


type _UrlBuilder = Callable[[Evidence | None], str | None]


def render_page(document: Document, examples: Examples | None) -> str:
    """Return the page of `document`. Without `examples` it has no utterance list, and so no links to evidence."""
    build_url = build_evidence_url if examples else _omit_url
    return _templates.get_template("page.html").render(
        document=document,
        metadata=document.metadata,
        figures=[(figure, _render_panels(figure, build_url)) for figure in document.figures],
        examples=examples,
        build_url=build_url,
        text_megabytes=MAX_TEXT_MEGABYTES,
        modules=_build_import_map(),
    )


def _omit_url(evidence: Evidence | None) -> None:
    return None


def _render_panels(figure: Figure, build_url: _UrlBuilder) -> list[tuple[str, Markup, dict[str, str]]]:
    """Return each panel's caption, SVG and mark URLs. The SVG is safe markup: the renderer escapes its text."""
    rendered_panels = []
    for caption, panel in figure.panels.items():
        mark_urls = {mark: url for mark, evidence in panel.mark_evidence.items() if (url := build_url(evidence))}
        rendered_panels.append((caption, Markup(Chart(panel.spec).render().decode()), mark_urls))
    return rendered_panels


def _build_import_map() -> dict[str, str]:
    """Map each script's module name to a data URL, so that the scripts can import each other inside one file."""
    scripts = sorted(files("pifa.render").joinpath("templates/scripts").iterdir(), key=lambda script: script.name)
    import_map = {}
    for script in scripts:
        encoded_source = b64encode(script.read_bytes()).decode()
        import_map[f"pifa/{script.name.removesuffix('.js')}"] = f"data:text/javascript;base64,{encoded_source}"
    return import_map


def render_fragment(document: Document) -> str:
    return _templates.get_template("fragment.html").render(document=document, build_url=_omit_url)
