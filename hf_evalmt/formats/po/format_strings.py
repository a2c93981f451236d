"""Validation and repair of the directives in a translated format string, for each format kind of gettext.

One rule serves all kinds: a translation must have the directives of its template, in the same order unless all are
named. A pattern therefore only has to delimit directives, and to match any stray character that could start one.
The rule is stricter than `msgfmt --check-format`, which also accepts `%i` for `%d`.
"""

import re
from collections import defaultdict, deque
from collections.abc import Collection


def _compile_printf(modifiers: str, name: str = r"\d+\$", conversion: str = ".?") -> re.Pattern[str]:
    """Return the pattern of a printf dialect. `modifiers` matches one flag or size, apart from the common ones."""
    return re.compile(rf"(?P<literal>%%)|%(?P<name>{name})?(?:{modifiers}|[-+ #\d.*$])*+(?:{conversion})", re.DOTALL)


# The group `name` is set for a directive that names or numbers its argument, and `literal` for escaped text.
_C_PATTERN = _compile_printf("['IhlLqjzZt]", conversion=r"<PRI\w+>|.?")
_PLAIN_PRINTF_PATTERN = _compile_printf("[I^hl]")
_BRACE_PATTERN = re.compile(r"(?P<literal>\{\{|\}\})|\{(?P<name>[^{}:!]++)?(?:[^{}]|\{[^{}]*+\})*+\}|[{}]")
_JAVA_PATTERN = re.compile(
    r"(?P<literal>'[^'{}]*+(?:'|\Z))|'[^']*+'?|\{(?P<name>\d+)(?:,[^{}]*+)?\}|[{}]",
)
# The texts of a choice are translated. They are unquoted twice, so each apostrophe counts as a directive.
_JAVA_CHOICE_PATTERN = re.compile(r"(?:\{\d+,choice,|\|)[^#<≤|{}]*+[#<≤]?|\{\d+(?:,[^{}]*+)?\}|[{}']")
_JAVA_QUOTE_PATTERN = re.compile(r"''|'[{}][^']*+'|(?P<apostrophe>')")
_KDE_PATTERN = re.compile(r"%(?P<name>[1-9]\d*)")
_XML_MARKUP_PATTERN = re.compile(r"<[^<>]*+>|&[^\s&;]*+;|<|\]\]>|[\x00-\x08\x0b\x0c\x0e-\x1f]")
_LISP_PATTERN = re.compile(r"~(?:[-+\d,#vV:@]|'.)*+(?:/[^/]*+/|.?)", re.DOTALL)
_SMALLTALK_PATTERN = re.compile(r"(?P<literal>%%)|%(?P<name>[1-9])?")
_PATTERNS_BY_KIND = {
    **dict.fromkeys(["c", "objc"], (_C_PATTERN,)),
    **dict.fromkeys(["awk", "elisp", "javascript", "librep", "lua", "tcl"], (_PLAIN_PRINTF_PATTERN,)),
    **dict.fromkeys(["d", "modula2", "sh-printf"], (_compile_printf("[=,?]"),)),
    **dict.fromkeys(["gcc-internal", "gfc-internal"], (_compile_printf("[qlwzt]"),)),
    **dict.fromkeys(["python-brace", "csharp", "c++", "rust"], (_BRACE_PATTERN,)),
    **dict.fromkeys(["lisp", "scheme"], (_LISP_PATTERN,)),
    **dict.fromkeys(["smalltalk", "ycp"], (_SMALLTALK_PATTERN,)),
    "boost": (_compile_printf("['_=hlL]", r"\d+(?=%)|\|?\d+\$", r"(?<=\$)[^|%]{0,9}\||\|[^|]*+\||T.|.?"),),
    "go": (_compile_printf(r"[\[\]]", r"\[\d+\]"),),
    "java": (_JAVA_PATTERN,),
    "java-printf": (_compile_printf("[,(<tT]"),),
    "kde": (_KDE_PATTERN,),
    "kde-kuit": (_KDE_PATTERN, _XML_MARKUP_PATTERN),
    "object-pascal": (_compile_printf(":", r"\d+:"),),
    "perl": (_compile_printf("[vhlLqVI]"),),
    "perl-brace": (re.compile(r"\{(?P<name>[A-Za-z_]\w*)\}", re.ASCII),),
    "php": (_compile_printf("'.|l"),),
    "python": (_compile_printf("[hlL]", r"\((?:[^()]|\([^()]*+\))*+\)"),),
    "qt": (re.compile(r"%(?P<name>L?\d\d?)"),),
    "qt-plural": (re.compile(r"%(?P<name>L?n)"),),
    "ruby": (_compile_printf("<[^<>]*+>", r"\d+\$|<\w+>|(?=\{)", r"\{[^{}]*+\}|.?"),),
    "sh": (re.compile(r"\$(?P<name>\w+|\{\w+\})?"),),
}
_UNKNOWN_KIND_PATTERNS = (_C_PATTERN, _BRACE_PATTERN)
# The kinds that can reorder arguments as `%2$d %1$s`.
_NUMBERED_KINDS = {"c", "objc", "php", "perl", "java-printf", "javascript", "awk", "tcl", "elisp", "librep"}
# The kinds in which every plural form must use every argument, for msgfmt or at run time.
_EXHAUSTIVE_KINDS = {"lua", "qt", "lisp", "scheme", "ruby", "gcc-internal", "gfc-internal"}
_FORMAT_FLAG_PATTERN = re.compile(r"(?!no-|impossible-)(?:possible-)?(?P<kind>.+)-format")
_POSITION_PATTERN = re.compile(r"%(\d{1,9})\$")
_ORDER_DEPENDENT_PATTERN = re.compile(r"\*|%[m%n]|%<|[ \d.]%$")  # takes an extra argument, none, or the previous one
_ANY_DIRECTIVE_PATTERN = re.compile(r"[%~][^\s%]|\{[^{}]*\}|\$\w")


def has_fewer_directives(singular: str, plural: str) -> bool:
    """Return whether `singular` has fewer format directives than `plural`, in any syntax."""
    return len(_ANY_DIRECTIVE_PATTERN.findall(singular)) < len(_ANY_DIRECTIVE_PATTERN.findall(plural))


def _is_literal(match: re.Match[str]) -> bool:
    return match.groupdict().get("literal") is not None


def _list_directives(kind: str, pattern: re.Pattern[str], text: str) -> tuple[list[str], bool]:
    """Return the directives of `text` in argument order, and whether they are named, so that their order is free.

    `%2$d %1$s` gives the unnamed directives `%s` and `%d`.
    """
    matches = [match for match in pattern.finditer(text) if not _is_literal(match)]
    directives = [match[0] for match in matches]
    if kind in _NUMBERED_KINDS and not any(map(_ORDER_DEPENDENT_PATTERN.search, directives)):
        positions = filter(None, map(_POSITION_PATTERN.match, directives))
        numbered = sorted((int(position[1]), f"%{position.string[position.end() :]}") for position in positions)
        if [number for number, _ in numbered] == list(range(1, len(directives) + 1)):
            return [directive for _, directive in numbered], False
    is_named = bool(matches) and all(match.groupdict().get("name") is not None for match in matches)
    return (sorted(directives), True) if is_named else (directives, False)


def _omits_only_count(kind: str, expected: list[str], actual: list[str], is_named: bool) -> bool:
    """Return whether `actual` is `expected` without one directive, and the remaining arguments stay accessible."""
    if kind in _EXHAUSTIVE_KINDS or (kind == "python" and not is_named):  # `%` must use every item of a tuple
        return False
    if kind == "boost" and actual:  # two directives for one argument may constrain its type differently
        return False
    if kind.startswith("kde") and any(int(directive[1:10]) > len(set(actual)) + 1 for directive in actual):
        return False  # at most one lower argument number may be unused
    if is_named and not any(map(_POSITION_PATTERN.match, expected)):
        return len(actual) == len(expected) - 1 and set(actual) <= set(expected)
    return not is_named and actual == expected[:-1] and (not actual or kind != "java")


def _number_directives(pattern: re.Pattern[str], text: str, argument_order: list[str]) -> str:
    """Give each printf directive in `text` its position in `argument_order`: `%d` becomes `%2$d`."""
    positions: dict[str, deque[int]] = defaultdict(deque)
    for position, directive in enumerate(argument_order, 1):
        positions[directive].append(position)
    return pattern.sub(
        lambda match: match[0] if _is_literal(match) else f"%{positions[match[0]].popleft()}${match[0][1:]}", text
    )


def _repair_directives(kind: str, pattern: re.Pattern[str], template: str, text: str, may_omit: bool) -> str | None:
    if kind == "java" and ",choice," in template + text:
        pattern = _JAVA_CHOICE_PATTERN
    elif kind == "java":  # MessageFormat reads a single apostrophe as the start of a quotation
        text = _JAVA_QUOTE_PATTERN.sub(lambda match: "''" if match["apostrophe"] else match[0], text)
    expected, is_named = _list_directives(kind, pattern, template)
    actual, _ = _list_directives(kind, pattern, text)
    if actual == expected:
        return text
    if may_omit and pattern is not _XML_MARKUP_PATTERN and _omits_only_count(kind, expected, actual, is_named):
        return text
    is_numbered = any("$" in match[0] for match in pattern.finditer(text))
    can_number = kind in _NUMBERED_KINDS and not is_numbered and not any(map(_ORDER_DEPENDENT_PATTERN.search, actual))
    return _number_directives(pattern, text, expected) if can_number and sorted(actual) == sorted(expected) else None


def repair_format_string(template: str, text: str, flags: Collection[str], may_omit_count: bool = False) -> str | None:
    """Return `text` in a form that takes the same arguments as `template`, or None if there is no such form.

    Reordered directives are numbered where the format kind allows it, and apostrophes are doubled for Java.

    Args:
        template: The `msgid`, or the `msgid_plural` of a plural entry.
        text: The translation.
        flags: The entry's flags, such as `c-format`.
        may_omit_count: Whether `text` is a plural form for so few counts that it need not show the number.
    """
    if template.startswith("\n") != text.startswith("\n") or template.endswith("\n") != text.endswith("\n"):
        return None
    checks = [
        (match["kind"], pattern)
        for match in filter(None, map(_FORMAT_FLAG_PATTERN.fullmatch, flags))
        for pattern in _PATTERNS_BY_KIND.get(match["kind"], _UNKNOWN_KIND_PATTERNS)
    ]
    repaired_text = text
    for kind, pattern in checks:
        if (candidate := _repair_directives(kind, pattern, template, repaired_text, may_omit_count)) is None:
            return None
        repaired_text = candidate
    is_valid_for_all_kinds = repaired_text == text or all(
        _repair_directives(kind, pattern, template, repaired_text, may_omit_count) == repaired_text
        for kind, pattern in checks
    )
    return repaired_text if is_valid_for_all_kinds else None
