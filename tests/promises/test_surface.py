from tests.promises import surface


def test_the_public_surface_is_the_one_recorded():
    """A line may grow. One that goes, or loses a name, breaks somebody's program."""
    assert surface.promises().splitlines() == surface.SNAPSHOT.read_text(encoding="utf-8").splitlines()


def test_the_command_line_reference_is_current():
    assert surface.cli_page() == surface.CLI_PAGE.read_text(encoding="utf-8")
