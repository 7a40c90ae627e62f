"""Plain data: records, filters, errors and limits."""
