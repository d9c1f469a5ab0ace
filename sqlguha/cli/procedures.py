"""What the commands need to know about the procedures. It is loaded only when asked for."""


def procedure_names() -> list[str]:
    from sqlguha.store.listings import LISTINGS

    return list(LISTINGS)


def default_procedure() -> str:
    return procedure_names()[0]


def listed_measures(procedure: str) -> list[str]:
    """The columns that a table in the terminal shows beside a rule and its size."""
    from sqlguha.store.listings import LISTINGS

    return LISTINGS[procedure].shown.split(", ")
