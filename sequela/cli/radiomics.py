"""`sequela radiomics`: the features of one image and mask."""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()


@app.command()
def radiomics(
    image: Annotated[Path, typer.Argument(help="A NIfTI or NRRD image.")],
    mask: Annotated[Path, typer.Argument(help="The region's mask, on the image's grid.")],
    param: Annotated[
        Path | None, typer.Option("--param", "-p", metavar="FILE", help="A PyRadiomics parameter file.")
    ] = None,
    label: Annotated[int | None, typer.Option(help="The region's value in the mask, if it is not 1.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object, keyed by feature name.")] = False,
) -> None:
    """Compute radiomic features, with PyRadiomics' defaults and names."""
    from sequela.radiomics import extract

    overrides = {} if label is None else {"label": label}
    result = extract(image, mask, param, threads=min(os.cpu_count() or 1, 4), **overrides)
    rows: dict[str, Any] = {}
    if result.settings["additionalInfo"]:
        rows["diagnostics_Versions_Sequela"] = result.version
        rows["diagnostics_Configuration_Settings"] = result.settings
        rows["diagnostics_Configuration_EnabledImageTypes"] = result.image_types
    rows |= {name: None if name in result.reasons else value for name, value in result.values.items()}
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        width = max(map(len, rows), default=0)
        for name, value in rows.items():
            text = f"{value:.10g}" if isinstance(value, float) else "missing" if value is None else value
            print(f"{name:<{width}}  {text}")
    _explain(result.reasons)


def _explain(reasons: dict[str, str]) -> None:
    names_by_reason = defaultdict(list)
    for name, reason in reasons.items():
        names_by_reason[reason].append(name)
    for reason, (first, *others) in names_by_reason.items():
        print(f"Missing: {first}{f' and {len(others)} more' if others else ''}. {reason}", file=sys.stderr)
