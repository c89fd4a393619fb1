from idsam.data.tables.names import listing


def test_a_long_listing_keeps_its_first_names_and_its_last():
    assert listing("abcd", limit=3) == "'a', 'b', 'c', 'd'"
    assert listing("abcde", limit=3) == "'a', 'b', (2 more), 'e'"
