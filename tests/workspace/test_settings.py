import pytest

from mossbook import InvalidInput, Mossbook

SETTINGS = 'space = "café"\n\nmodel = "none"\nBase-URL = "https://memory.example.invalid/"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_file_is_read_however_it_was_saved(home, encoding, newline):
    (home / "settings.toml").write_text(SETTINGS, encoding=encoding, newline=newline)
    with Mossbook() as book:
        memory = book.remember("The cache is Redis").memory
        assert memory.space == "café"
        assert "(https://memory.example.invalid/memory/ID)" in book.context("Redis cache").text


def test_arguments_beat_variables_which_beat_the_file(home, monkeypatch):
    (home / "settings.toml").write_text('space = "file"')
    monkeypatch.setenv("MOSSBOOK_SPACE", "variable")
    with Mossbook() as one, Mossbook(space="argument") as other:
        assert (one.space, other.space) == ("variable", "argument")


def test_a_relative_store_is_beside_the_settings_file(home, monkeypatch, tmp_path):
    monkeypatch.delenv("MOSSBOOK_STORE")
    monkeypatch.chdir(tmp_path)
    (home / "settings.toml").write_text('store = "mine.db"')
    Mossbook().close()
    assert (home / "mine.db").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle = 'none'", "Did you mean 'model'"),
        ("model = none", "not valid TOML"),
        ("offline = 'maybe'", "Valid: true"),
        ("base_url = 'javascript:alert(1)'", "must be an http"),
        ("lock_timeout = -1", "must be a number"),
    ],
)
def test_a_mistake_names_the_file_and_the_remedy(home, text, message):
    (home / "settings.toml").write_text(text)
    with pytest.raises(InvalidInput, match=rf"settings\.toml.*{message}"):
        Mossbook()
