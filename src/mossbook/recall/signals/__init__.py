"""The signals that ranking adds up. Each is a pure function from columns to a column."""
