import re
from pathlib import Path
from pkgutil import resolve_name


def test_method_page_cites_existing_code():
    page = (Path(__file__).parents[2] / "docs" / "method.md").read_text("utf-8")
    cited_names = re.findall(r"\| `(\w+\.[\w.]+)` \|$", page, re.MULTILINE)
    assert len(cited_names) >= 20
    assert [name for name in cited_names if not callable(resolve_name(f"hf_evalmt.models.{name}"))] == []
