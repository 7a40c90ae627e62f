def test_a_document_is_not_marked_stale_for_its_namesake_in_another_bank(person, book, tmp_path):
    for name, date in (("old", "2001-01-01"), ("new", "2025-03-01")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "README.md").write_text(f"---\nlast_updated: {date}\n---\nText.")
        book.bank.add(tmp_path / name)
    assert person.open("/bank").text.split().count("stale") == 1
