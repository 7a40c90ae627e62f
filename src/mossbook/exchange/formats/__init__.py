"""One importer for each format. To add one, write its `Format` and list it in `detection`."""
