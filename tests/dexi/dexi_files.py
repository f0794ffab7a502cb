"""Builders of small .dxi documents, independent of the exporter."""


def build_attribute_xml(name, rules=None, *inputs, extra="", values=("no", "yes")):
    scale = "".join(f"<SCALEVALUE><NAME>{value}</NAME></SCALEVALUE>" for value in values)
    function = "" if rules is None else f"<FUNCTION><LOW>{rules}</LOW></FUNCTION>"
    return f"<ATTRIBUTE><NAME>{name}</NAME><SCALE>{scale}</SCALE>{function}{extra}{''.join(inputs)}</ATTRIBUTE>"


def build_dexi_xml(*roots, linking=False):
    return f"<DEXi><SETTINGS><LINKING>{linking}</LINKING></SETTINGS>{''.join(roots)}</DEXi>"
