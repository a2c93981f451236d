"""JSON resource files, as i18next and ARB use them: one language in each file, paired by key."""
