"""Merges a template into an existing catalog, as `msgmerge --no-fuzzy-matching` does, without changing translations."""

from ...errors import InputError
from .entry import WHITESPACE, Entry, EntryPart
from .parsed_catalog import Catalog
from .plural_forms import find_plural_rule, group_counts_by_form


def _import_entry(entry: Entry, template: Catalog, catalog: Catalog) -> Entry:
    """Convert `entry` of `template` to the line ending and the charset of `catalog`, with one blank line before it."""
    if entry.msgid_plural is not None and any(entry.translations):
        template_forms, forms = (group_counts_by_form(find_plural_rule(item.header)) for item in (template, catalog))
        if forms and template_forms != forms:
            raise InputError(
                f"{entry.file_name}, line {entry.line_number}: its Plural-Forms differ from those of the existing "
                "output; choose another --output"
            )
    entry.set_line_ending(catalog.line_ending)
    if template.encoding != catalog.encoding:
        entry.remove_byte_escapes()
    start_index = next(index for index, part in enumerate(entry.parts) if part.keyword != WHITESPACE)
    line_break = EntryPart(WHITESPACE, catalog.line_ending)
    entry.parts[:start_index] = [line_break]
    if entry.parts[-1].keyword != WHITESPACE:
        entry.parts.append(line_break)
    return entry


def _merge_entry(entry: Entry, template_entry: Entry, template: Catalog, catalog: Catalog) -> Entry:
    """Return `entry` if it has a translation, and otherwise `template_entry` with the translator comments of both."""
    if not any(entry.translations):
        comments = dict.fromkeys([*entry.translator_comments, *template_entry.translator_comments])
        template_entry.replace_comments("", list(comments))
        return _import_entry(template_entry, template, catalog)
    if entry.msgid_plural != template_entry.msgid_plural:
        raise InputError(
            f"{entry.file_name}, line {entry.line_number}: its msgid_plural differs from that of "
            f"{template_entry.file_name}, line {template_entry.line_number}; run msgmerge --update first"
        )
    if entry.is_obsolete:
        entry.restore_obsolete()
    return entry


def merge_catalogs(catalog: Catalog, template: Catalog) -> Catalog:
    """Return `catalog` with the entries that only `template` has. Both arguments are modified.

    The header, the order and the translated entries of `catalog` are kept, also those that `template` lacks. An
    obsolete entry that `template` has becomes active.
    """
    template_entries = {entry.key: entry for entry in template.entries if entry.msgid and not entry.is_obsolete}
    active_keys = {entry.key for entry in catalog.entries if not entry.is_obsolete}
    entries = []
    for entry in catalog.entries:
        is_shadowed = entry.is_obsolete and entry.key in active_keys
        template_entry = None if is_shadowed else template_entries.pop(entry.key, None)
        entries.append(_merge_entry(entry, template_entry, template, catalog) if template_entry else entry)
    insertion_index = max(
        (index + 1 for index, entry in enumerate(entries) if entry.msgid is not None and not entry.is_obsolete),
        default=0,
    )
    entries[insertion_index:insertion_index] = [
        _import_entry(entry, template, catalog) for entry in template_entries.values()
    ]
    if catalog.header_entry is None and template.header_entry is not None:
        entries.insert(0, _import_entry(template.header_entry, template, catalog))
        return Catalog(entries, template.encoding, catalog.line_ending)
    return Catalog(entries, catalog.encoding, catalog.line_ending)
