"""The page of one cluster: which panels it has data for, and the line that gives its measures."""

import math
from functools import partial

import numpy as np

from cluster_cli.report.figures import portrait_panels as draw
from cluster_cli.report.figures.page import Panel, Sheet
from cluster_cli.report.figures.subject import Subject
from cluster_cli.report.view import View

_SIDE = 3.1  # inches
_LEAST_FOR_COUNTS = 5  # members, for a histogram or a profile


def portrait(view: View, number: int) -> Sheet:
    subject = Subject.of(view, number)
    members, columns = subject.is_member, subject.galaxies.columns
    n_redshifts = np.isfinite(subject.redshifts[members]).sum() if subject.z_width > 0 else 0
    light = columns.get("colour", np.nan) + columns.get("mag", columns.get("abs_mag", np.nan))
    panels = [
        Panel("", _SIDE, _SIDE, partial(picture, subject=subject))
        for picture, has_data in (
            (draw.sky, True),
            (draw.phase_space, n_redshifts > 0),
            (draw.histogram, n_redshifts >= _LEAST_FOR_COUNTS),
            (draw.profile, members.sum() >= _LEAST_FOR_COUNTS and subject["R50"] > 0),
            (draw.colour_magnitude, (np.isfinite(light) & members).any()),
        )
        if has_data
    ]
    across = len(panels) if len(panels) <= 3 else math.ceil(len(panels) / 2)
    return Sheet(_measures(subject), [panels[start : start + across] for start in range(0, len(panels), across)])


def _measures(subject: Subject) -> str:
    count, name = int(subject["N"]), f"Cluster {subject.number}"
    if subject["TARGET"] >= 0:
        name += f" (target {subject['TARGET']:.0f}{', weak' * (subject['LOG_ODDS'] <= 0)})"
    facts = [f"{name} at {subject['RA']:.4f}°, {subject['DEC']:+.4f}°", f"{count:,} member{'s' * (count != 1)}"]
    for column, symbol, decimals, unit in (
        ("Z", "z", 4, ""),
        ("SIGMA_V", "\N{GREEK SMALL LETTER SIGMA}", 0, " km/s"),
        ("LOG_MASS", f"log M{subject.mass_def}/M\N{SUN}", 2, ""),
        ("LOG_MASS_DYN", "log Mdyn/M\N{SUN}", 2, ""),
    ):
        if np.isfinite(subject[column]):
            error = subject[f"{column}_ERR"]
            shown = f" ± {error:.{decimals}f}" if round(error, decimals) > 0 else ""
            facts.append(f"{symbol} = {subject[column]:.{decimals}f}{shown}{unit}")
    if np.isfinite(subject["SIGNIFICANCE"]):
        facts.append(f"significance {subject['SIGNIFICANCE']:.1f}")
    if np.isfinite(subject["P_SUBSTRUCTURE"]):
        facts.append(f"Dressler-Shectman p = {subject['P_SUBSTRUCTURE']:.2g}")
    # Lines break between measures, never within one.
    unbroken = (fact.replace(" -", " \N{MINUS SIGN}").replace(" ", "\N{NO-BREAK SPACE}") for fact in facts)
    return ";  ".join(unbroken)
