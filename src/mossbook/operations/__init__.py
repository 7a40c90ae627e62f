"""The door. Every operation that a front end may call is defined or listed here, by subject."""
