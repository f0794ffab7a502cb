"""Labels and descriptions of the learning methods."""

METHOD_LABELS = {"auto": "Automatic", "min_complexity": "Minimal complexity", "min_error": "Minimal error"}
METHOD_DESCRIPTIONS = {
    "auto": "Suits any table: small or noisy, with numbers or missing values.",
    "min_complexity": "The original method. It needs classes, most combinations of values, and no contradicting rows.",
    "min_error": "The original method's variant for noisy classes. It needs most combinations of values.",
}
M_TOOLTIP = "The larger m is, the more wrong classes are expected. Unless you fix it, it is chosen from the data."
MAX_BOUND = 6


def get_method_report_items(method: str, m: float | None) -> list[tuple[str, object]]:
    """Return (label, value) pairs for a report. `m` is None if it is chosen by cross-validation."""
    m_label = "by cross-validation" if m is None else m
    return [("Method", METHOD_LABELS.get(method)), ("m", m_label if method == "min_error" else None)]
