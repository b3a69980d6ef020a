import pytest

from templating import CHANGING_FUNCTIONS, PURE_FUNCTIONS, Action, Template, TemplateError, actions

DATA = {"Cluster": {"Name": "abc", "Labels": {"b": "2", "a": "1"}}, "Items": [1, 2.5, "x"]}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ .Cluster.Name }}", "abc"),
        ("a {{- /* gone */ -}} b", "ab"),
        ('{{ "{{" }} $labels.x {{ `}}` }}', "{{ $labels.x }}"),
        ("{{ range $k, $v := .Cluster.Labels }}{{ $k }}={{ $v }};{{ end }}", "a=1;b=2;"),
        ("{{ .Items }} {{ .Cluster.Labels }}", "[1 2.5 x] map[a:1 b:2]"),
        ('{{ if eq .Cluster.Name "x" }}1{{ else if .Items }}2{{ end }}', "2"),
        ('{{ define "t" }}<{{ . }}>{{ end }}{{ template "t" 3 }}', "<3>"),
        ('{{ printf "%05.1f %q" 2.5 "a" }}', '002.5 "a"'),
        ("{{ .Cluster.Name | upper | quote }}", '"ABC"'),
        ('{{ .Missing | default "d" }} {{ .Missing }}', "d <no value>"),
        ('{{ "a\\nb" | nindent 2 }}', "\n  a\n  b"),
        ("{{ .Cluster.Labels | toJson }}", '{"a":"1","b":"2"}'),
        ("{{ dict.a }} {{ 1.5e3 }}", "<no value> 1500"),
        ('{{ repeat 2 "ab" }} {{ until 3 }} {{ seq 3 }}', "abab [0 1 2] 1 2 3"),
    ],
)
def test_renders_as_go_does(source, expected):
    assert Template(source).render(DATA) == expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ .Cluster.Name", "never closed"),
        ("{{ $labels.x }}", "labels"),
        ('{{ env "HOME" }}', "env"),
        ('{{ getHostByName "localhost" }}', "getHostByName"),
        ('{{ genPrivateKey "rsa" }}', "genPrivateKey"),
        ("{{ now }}", "now"),
        ("{{ .Cluster.Name.upper }}", "not allowed"),
        ("{{ .Items.__class__ }}", "not allowed"),
        ('{{ repeat 2000000000 "a" }}', "more than 1,000,000"),
        ("{{ until 2000000000 }}", "more than 1,000,000"),
        ("{{ range 200000 }}{{ end }}", "budget"),
        ('{{ define "t" }}{{ template "t" }}{{ end }}{{ template "t" }}', "depth"),
    ],
)
def test_refuses_with_the_cause(source, cause):
    with pytest.raises(TemplateError, match=cause):
        Template(source).render(DATA)


def test_strict_names_the_missing_field_and_the_template():
    with pytest.raises(TemplateError, match=r"customRules.*Nmae"):
        Template("{{ .Cluster.Nmae }}", name="customRules", strict=True).render(DATA)


def test_changing_functions_are_there_for_the_asking():
    template = Template("{{ randAlpha 7 }}", functions={**PURE_FUNCTIONS, **CHANGING_FUNCTIONS})
    assert len(template.render({})) == 7


def test_actions_respect_quotes_and_parentheses():
    parts = actions('a$(f (g ")"))b{{ "$(x)}}" }}', [("{{", "}}"), ("$(", ")")])
    assert list(parts) == ["a", Action('f (g ")")'), "b", Action(' "$(x)}}" '), ""]


def test_an_open_action_names_its_line():
    with pytest.raises(ValueError, match="line 2"):
        list(actions("a\n$(b", [("$(", ")")]))


def test_renaming_leaves_fields_variables_and_strings_alone():
    action = Action('a.B .a $a "a" (a).a')
    assert action.renamed(lambda name, field: name.upper() + field) == 'A.B .a $a "a" (A).a'
