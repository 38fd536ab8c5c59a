import pytest

from tests.support.edits import block, edited, refused


@pytest.mark.parametrize(
    ("path", "text", "good", "bad"),
    [
        ("ci.yml", "jobs:\n  a: ${{ env.A }}\n  b: !Ref 1\n", "  b: !Ref 2", " b: 2"),
        ("play.yaml", 'all:\n  a: "{{ x }}"\n  b: 1\n', "  b: 2", "      b: 2"),
        ("pom.xml", "<a>\n<b>1</b>\n</a>\n", "<b>2</b>", "<b>2</c>"),
        ("setup.cfg", "[a]\nb = 1\n", "b = 2", "= 2"),
        ("rows.jsonl", '{"a": 1}\n{"b": 1}\n', '{"b": 2}', '{"b": 2'),
    ],
)
def test_an_edit_that_breaks_the_format_is_refused(path, text, good, bad):
    line = next(line for line in text.split("\n") if "1" in line and "b" in line)
    assert good in edited(block(line, good), text, path)
    refusal = refused(block(line, bad), {path: text})
    assert refusal.kind == "syntax" and f"{path} does not parse" in refusal.message


def test_a_template_of_yaml_is_not_held_to_yaml():
    text = "{{- if .On }}\na: 1\n{{- end }}\n"
    assert "a: {{ .A }}" in edited(block("a: 1", "a: {{ .A }}"), text, "chart.yaml")
