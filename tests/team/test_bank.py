def test_a_member_writes_to_the_bank_of_their_checkout(cli, checkout):
    cli("bank", "write", "--path", "releases.md", "--yes", "Tell the owner first.")
    assert "Tell the owner first." in (checkout / "memory_bank" / "releases.md").read_text()
