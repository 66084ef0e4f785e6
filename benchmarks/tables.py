"""Markdown tables, printed a row at a time."""


def heading(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def targets_heading(subject: str) -> None:
    heading(subject, "Measured", "Target", "Met")


def judged(name: str, measured: object, target: str, is_met: bool) -> None:
    row(name, measured, target, "yes" if is_met else "**no**")
