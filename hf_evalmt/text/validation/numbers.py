"""Patterns for numbers, shared by masking and by the meaning checks."""

import re

NUMBER_PATTERN = re.compile(
    r"(?P<sign>(?<![^\s(\[])[-−–])?"
    r"(?P<digits>\d{4}-\d\d-\d\d(?!\d)|\d\d?/\d\d?/\d{2,4}(?!\d)"  # dates
    r"|\d\d?(?=(?:,\d\d?){2})|(?<=\d,)\d+"  # the items of a list such as 1,2,3
    r"|(?:\d{1,3}(?:[ \u00a0\u2009\u202f]\d{3}(?!\d))+|\d+)(?:[.,:'’]\d+)*)"
)
DIGIT_PATTERN = re.compile(r"\d")
DOLLAR_DIGIT_PATTERN = re.compile(r"\$\d")  # ambiguous: a placeholder or a price
