"""CSV, TSV, XLSX and record formats."""
