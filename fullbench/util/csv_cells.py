"""Formats values as the cells of a CSV file that people open in a spreadsheet."""

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def format_decimal(units: int | None, places: int) -> str | None:
    """Formats a count of millionths or thousandths as an exact decimal."""
    if units is None:
        return None
    whole, fraction = divmod(units, 10**places)
    return f"{whole}.{fraction:0{places}}"


def format_cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    text = str(value)
    # A leading apostrophe makes a spreadsheet read the cell as text.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
