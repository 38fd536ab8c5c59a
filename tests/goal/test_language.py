import pytest

from ruchat.goal.language import is_foreign, with_names_of


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("Die letzte Seite fehlt immer, wenn sie nicht ganz voll ist", True),
        ("最后一页不满的时候page_count就少算一页", True),
        ("The last page is always missing when it is not quite full", False),
        ("page_count drops last partial page", False),
        (
            "The last page is missing from it:\n```\neins zwei drei vier fünf sechs sieben acht neun\n```",
            False,
        ),
    ],
)
def test_only_prose_tells_the_language(goal, expected):
    assert is_foreign(goal) == expected


def test_a_name_that_a_translation_has_bent_is_put_back():
    mended = with_names_of("countPages zählt falsch", "countPage counts the pages wrongly")
    assert mended == "countPages counts the pages wrongly"
