"""An app is not proved if it decides in a template, in a later request, or in code that was not loaded."""

import textwrap

import pytest

import verifair
from served import assert_agrees_with_the_framework
from support import refusal, verdict

flask = pytest.importorskip("flask")
pytest.importorskip("fastapi")

FLASK = """
from flask import Blueprint, Flask, abort, render_template, request, session
app = Flask(__name__)
"""
VIEW = """
@app.post("/")
def rule():
    gender, ok = request.form["gender"], int(request.form["age"]) > 30
    return {"ok": ok}
"""
PAGE = VIEW.replace('{"ok": ok}', 'render_template("page.html", ok=ok, gender=gender, form=request.form)')
HOOK = """
@app.before_request
def screen():
    if request.form["gender"] == "F":
        abort(403)
"""
FASTAPI = """
from typing import Literal
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
app = FastAPI()
def screen(gender: Literal["F", "M"]):
    if gender == "F":
        raise HTTPException(403)
"""
ROUTE = """
@app.post("/quote")
def rule(gender: Literal["F", "M"], age: int):
    return {"ok": age > 30}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(source, others=()):
        for name, text in {"service.py": source, **dict(others)}.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        return "service.py:rule"

    return write


def pages_in_flask(folder, source):
    names = {"__name__": "service"}
    exec(source, names)
    names["app"].root_path = str(folder)
    client = names["app"].test_client()
    return [client.post("/", data={"gender": each, "age": "40"}).text for each in ("F", "M")]


@pytest.mark.parametrize(
    "page",
    [
        "{% if ok and gender == 'M' %}Approved{% endif %}",
        "{{ 'Approved' if request.form.gender == 'M' }}",
        "{{ {'F': 90, 'M': 100}[form['gender']] }}",
        "{% set sent = request.form %}{{ 'M' in sent.values() }}",
        "{{ 'M' in form.values() }}",
        "{% set who %}{{ gender }}{% endset %}{{ who == 'M' }}",
        "{% include 'verdict.html' %}",
        "<script>if ('{{ gender }}' == 'M') approve()</script>",
    ],
)
def test_a_template_that_decides_blocks_a_proof(page, project, tmp_path):
    files = {"templates/page.html": page, "templates/verdict.html": "{{ gender == 'M' }}"}
    target = project(FLASK + PAGE, files)
    assert len(set(pages_in_flask(tmp_path, FLASK + PAGE))) == 2
    result = verifair.check(target, secret="gender")
    assert result.verdict == "unknown" and ".html:1" in result.reason


def test_a_template_may_show_the_secret_and_fill_a_form_in(project):
    page = """{% extends 'base.html' %}{% block main %}
        {% if ok %}Approved: {{ gender | upper }}, {{ form.age | int + 1 }}{% endif %}
        <input value="{{ request.form.get('age', '') }}">
        <option {% if request.form.gender == 'F' %}selected{% endif %}>
        <option {{ 'selected' if gender == 'M' else '' }}>{% endblock %}"""
    files = {"templates/page.html": page, "templates/base.html": "{% block main %}{% endblock %}"}
    assert verdict(project(FLASK + PAGE, files)) == "proved"


def test_a_missing_template_blocks_a_proof_unless_an_argument_is_the_outcome(project):
    assert verdict(project(FLASK + PAGE)) == "unknown"
    assert verdict(project(FLASK + PAGE), outcome="result.arguments['ok']") == "proved"


def test_a_filter_that_reads_the_request_blocks_a_proof(project):
    own = "@app.template_filter('final')\ndef final(ok):\n    return ok and request.form['gender'] == 'M'\n"
    assert verdict(project(FLASK + own + PAGE, {"templates/page.html": "{{ ok | final }}"})) == "unknown"


def test_a_secret_that_is_kept_in_the_session_blocks_a_proof(project):
    view = VIEW.replace("    return", "    session['gender'] = gender\n    return")
    assert verdict(project(FLASK + view)) == "unknown"


def test_an_echo_that_only_one_group_gets_is_a_decision(project):
    reply = '{"ok": ok, "flagged": {"gender": gender} if gender == "F" else {}}'
    target = project(FLASK + VIEW.replace('{"ok": ok}', reply))
    assert_agrees_with_the_framework(target)
    assert verdict(target) == "violated"


def test_request_values_are_read_from_the_query_of_a_get(project):
    view = """
        @app.route("/", methods=["GET", "POST"])
        def rule():
            return [request.values.get("gender") == "F" and request.method == "GET"]
        """
    target = project(FLASK + textwrap.dedent(view))
    assert_agrees_with_the_framework(target)
    assert verdict(target) == "violated"


def test_a_field_that_the_page_lacks_blocks_a_proof(project):
    view = "@app.post('/')\ndef rule():\n    sent = request.form.to_dict()\n"
    view += "    return [sent['gender'] == 'F' and sent.get('code') == 'x']\n"
    target = project(FLASK + view, {"templates/index.html": "<form action='/'><input name=gender></form>"})
    assert (verdict(target), verdict(target, domain={"request.code": '{"x", "y"}'})) == (
        "unknown",
        "violated",
    )


IMPORTS = "from flask import abort, request\nfrom service import app\n"
MIDDLEWARE = "@outer.middleware('http')\nasync def last(request, call_next):\n    raise HTTPException(403)\n"
WRAPPER = """
class Screen:
    def __init__(self, inner):
        self.inner = inner
    def __call__(self, scope, receive, send):
        return self.inner(scope, receive, send)
served = Screen(app)
"""
MAIN = "if __name__ == '__main__':" + textwrap.indent(HOOK + "app.run()", "    ")
OUTER = "from service import *\nv1 = APIRouter()\nv1.include_router(app, dependencies=[Depends(screen)])"
UNREAD = {
    "entry point": (FLASK + VIEW, {"wsgi.py": IMPORTS + HOOK}),
    "folder": (FLASK + VIEW, {"deploy/wsgi.py": IMPORTS + HOOK}),
    "main block": (FLASK + VIEW + MAIN, {}),
    "other blueprint": (
        FLASK.replace("Flask(", "Blueprint('quotes', ") + VIEW,
        {"auth.py": FLASK.replace("Flask(", "Blueprint('auth', ") + HOOK.replace("e_req", "e_app_req")},
    ),
    "outer router": (
        FASTAPI.replace("FastAPI()", "APIRouter()") + ROUTE,
        {"api.py": OUTER},
    ),
    "mounted": (FASTAPI + ROUTE + "outer = FastAPI()\nouter.mount('/v1', app)\n" + MIDDLEWARE, {}),
    "wrapped": (FASTAPI + ROUTE + WRAPPER, {}),
    "second route": (FASTAPI + "@app.post('/v2', dependencies=[Depends(screen)])" + ROUTE, {}),
    "second path": (
        FLASK + "@app.post('/v2')" + VIEW.replace(": ok}", ": request.path == '/v2' and gender == 'F'}"),
        {},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", UNREAD)
def test_code_that_a_request_may_pass_and_that_is_not_followed_blocks_a_proof(name, project):
    result = verifair.check(project(*UNREAD[name]), secret="gender")
    assert (result.verdict, result.reason.code) == ("unknown", "guess-hides-code")


def test_an_app_with_an_unread_hook_is_not_measured(project):
    source, files = UNREAD["entry point"]
    target = project(source, files | {"people.csv": "gender,age\nF,40\nM,40\n"})
    with pytest.raises(verifair.VerifairError, match=r"wsgi\.py"):
        verifair.measure(target, secret="gender", data="people.csv", outcome="result['ok']")
    assert verdict("wsgi.py:rule") == "violated"


def test_other_code_around_an_app_does_not_matter(project):
    main = "if __name__ == '__main__':\n    port = 80\n    app.debug = True\n    app.run(port=port)\n"
    others = {"admin.py": FLASK + HOOK, "wsgi.py": IMPORTS}
    assert verdict(project(FLASK + "@app.post('/v2')" + VIEW + main, others)) == "proved"


def test_a_skipped_statement_that_reaches_the_request_is_refused(project):
    assert (
        refusal(project(FLASK + VIEW + "app.wsgi_app = Screen(app.wsgi_app)\n")).code == "skipped-statement"
    )


@pytest.mark.parametrize("is_fair", [False, True])
def test_a_witness_has_real_groups_if_it_can(is_fair, project):
    check = "    if gender not in ('F', 'M'):\n        abort(400)\n    return"
    view = VIEW.replace("    return", check).replace(
        ": ok}", ": ok}" if is_fair else ": ok or gender == 'F'}"
    )
    result = verifair.check(project(FLASK + view), secret="gender")
    assert ({person["request.gender"] for person in result.witness.inputs} == {"F", "M"}) != is_fair
    assert any("--domain 'request.gender=" in warning for warning in result.warnings) == is_fair


PEOPLE = {"people.csv": "gender,age\nF,40\nM,40\nF,20\nM,20\n"}
CALLED = {"black_box": True, "trust": True}
IN_SESSION = FLASK + VIEW.replace(": ok}", ": ok and not (session.get('strict') and gender == 'F')}")


def required(target, **options):
    return verifair.measure(target, secret="gender", data="people.csv", require="spread <= 0", **options)


@pytest.mark.parametrize("options", [{}, CALLED])
@pytest.mark.parametrize("source", [IN_SESSION, UNREAD["second route"][0], UNREAD["second path"][0]])
def test_a_doubt_about_the_request_blocks_a_requirement(source, options, project):
    result = required(project(source, PEOPLE), outcome="result['ok']", **options)
    assert result.verdict == "unknown" and ("session" in result.reason or "also serves" in result.reason)


@pytest.mark.parametrize("options", [{}, CALLED])
def test_a_header_that_decides_blocks_a_requirement(options, project):
    view = VIEW.replace('{"ok": ok}', 'jsonify(ok), 200, {"X-Rate": "5" if gender == "F" else "4"}')
    target = project(FLASK + "from flask import jsonify" + view, PEOPLE)
    assert required(target, **options).verdict == "unknown"
    assert required(target, outcome="result", **options).verdict == "holds"


@pytest.mark.parametrize("name", ["entry point", "main block"])
def test_a_called_app_with_an_unread_hook_is_not_measured(name, project):
    source, files = UNREAD[name]
    with pytest.raises(verifair.VerifairError, match=r"hook|run as a script"):
        required(project(source, files | PEOPLE), outcome="result['ok']", **CALLED)


@pytest.mark.parametrize("echo, spread", [("True", 0), ("gender == 'F'", 0.5)])
def test_a_called_app_compares_who_gets_an_echo(echo, spread, project):
    reply = f'{{"ok": ok, "flagged": {{"gender": gender}} if {echo} else {{}}}}'
    target = project(FLASK + VIEW.replace('{"ok": ok}', reply), PEOPLE)
    outcome = "result['ok'] and len(result['flagged']) > 0"
    result = verifair.measure(target, secret="gender", data="people.csv", outcome=outcome, **CALLED)
    assert result.spread.value == spread


def replies_in_fastapi(source):
    """Return all that a woman and a man get from the real app."""
    from fastapi.testclient import TestClient

    exec(source, names := {"__name__": "service"})
    sent = (TestClient(names["app"]).post(f"/quote?gender={each}&age=40") for each in "FM")
    return {repr((each.status_code, each.text, dict(each.headers))) for each in sent}


HEADED = (
    FASTAPI
    + """
import json
from fastapi import Response
from fastapi.responses import JSONResponse
@app.post("/quote")
def rule(gender: Literal["F", "M"], age: int, response: Response):
    print(json.dumps({"is_woman": gender == "F"}))
    {}
    return {"ok": age > 30}
"""
)


@pytest.mark.parametrize(
    "code",
    [
        'response.headers["X-Flags"] = json.dumps({"review": gender == "F"})',
        'response.headers["X-Tier"] = "gold"\n    if gender == "F": return JSONResponse({"ok": age > 30})',
        'a, b = JSONResponse(1, headers={"X": "gold"}), JSONResponse(1); return a if gender == "M" else b',
        'why = {}; error = HTTPException(403, why); why["retry"] = gender == "M"; raise error',
        'if age == 40: raise HTTPException(403, str({"retry": gender == "M"}))',
    ],
)
def test_a_header_or_an_error_that_differs_blocks_a_proof(code, project, shared_solver):
    pytest.importorskip("httpx")
    code = code.replace("; raise error", "\n    if age == 40: raise error")
    assert len(replies_in_fastapi(source := HEADED.replace("{}", code))) == 2
    assert verdict(project(source)) == "unknown"


def test_text_that_is_only_printed_is_in_no_header(project, shared_solver):
    code = 'response.headers["X-Flags"] = json.dumps({"old": age > 60})'
    assert verdict(project(HEADED.replace("{}", code))) == "proved"


@pytest.mark.parametrize(
    ("head", "other", "own", "expected"),
    [
        (FASTAPI, "/quote/65", "/quote/{age}", "unknown"),
        (FASTAPI, "/quote/health", "/quote/{age}", "proved"),
        (FLASK, "/quote/65", "/quote/<int:age>", "unknown"),
        (FLASK, "/other/65", "/quote/<int:age>", "proved"),
    ],
    ids=range(4),
)
def test_another_route_may_take_the_requests_of_one_group(head, other, own, expected, project, shared_solver):
    routes = f"""
@app.get("{other}")
def special():
    return [False]
@app.get("{own}")
def rule(age: int):
    return [True]
"""
    assert verdict(project(head + routes), secret="age") == expected


@pytest.mark.parametrize(
    ("start", "change", "limit", "settled"),
    [
        ("import settings", "settings.LIMITS = {'F': limit}", "settings.LIMITS[gender]", {"settings": "new"}),
        ("from settings import LIMITS", "LIMITS['F'] = limit", "LIMITS[gender]", {"LIMITS": "new"}),
        (
            "import json",
            "json.dump({'F': limit}, open('limits.json', 'w'))",
            "json.load(open('limits.json'))[gender]",
            {"limits.json": "default"},
        ),
    ],
)
def test_a_setting_that_another_route_changes_blocks_a_proof(
    start, change, limit, settled, project, shared_solver
):
    routes = f"""
{start}
@app.put("/limit")
def set_limit(limit: int):
    {change}
def cutoff(gender: Literal["F", "M"]):
    return {limit}
@app.post("/quote")
def rule(age: int, least: int = Depends(cutoff)):
    return age > least
"""
    files = {"settings.py": "LIMITS = {'F': 5, 'M': 5}", "limits.json": '{"F": 5, "M": 5}'}
    assert "`set_limit`" in verifair.check(project(FASTAPI + routes, files), secret="gender").reason
    assert verdict("service.py:rule", domain=settled) == "proved"


@pytest.mark.parametrize(
    "code",
    [
        'st.set_page_config(page_title="Approved" if gender == "M" else "Declined")',
        'st.radio("Plan", ["a"], captions=["5%" if gender == "M" else "9%"])',
        'slot = st.empty()\nslot.button("Apply")\nif gender == "F": slot.empty()',
        'st.session_state["flags"] = flags = []\nif gender == "F": flags.append("review")',
    ],
)
def test_a_page_that_differs_outside_its_elements_is_not_proved(code, project, shared_solver):
    start = 'import streamlit as st\ngender = st.selectbox("Gender", ["F", "M"])\n'
    project(f'{start}{code}\nst.write(st.slider("Age") > 30)')
    assert verifair.check("service.py", secret="gender").reason.code == "not-compared"


KEPT = """
from flask import g
@app.post("/")
def rule():
    g.who = request.form["gender"]
    return {"ok": RESULT}
"""
DEBUGGED = "if __name__ == '__main__':\n    app.run(debug=True)\n"
FORGIVING = "@app.errorhandler(500)\ndef crashed(error):\n    return {'ok': True}\n"
CLOSING = "@app.teardown_request\ndef close(error):\n    {}\n"


def replies_in_flask(source, is_debugged):
    names = {"__name__": "service"}
    exec(source, names)
    names["app"].debug, replies = is_debugged, []
    for gender in "FM":
        try:
            replies.append(names["app"].test_client().post("/", data={"gender": gender}).json)
        except (AssertionError, KeyError):
            replies.append("crash")
    return replies


@pytest.mark.parametrize(
    ("result", "more", "is_fair"),
    [
        ("True", CLOSING.format("assert g.who == 'M'"), False),
        ("True", CLOSING.format("{'M': 1}[request.form['gender']]"), False),
        ("True", CLOSING.format("g.pop('connection', None)") + FORGIVING + DEBUGGED, True),
        ("app.config['DEBUG'] and g.who == 'F'", DEBUGGED, False),
        ("app.config.get('DEBUG') and g.who == 'F'", "", True),
        ("{'M': True}[g.who]", FORGIVING + DEBUGGED, False),
        ("{'M': True}[g.who]", FORGIVING, True),
    ],
)
def test_teardown_functions_and_debug_mode_hide_no_decision(project, result, more, is_fair):
    source = FLASK + KEPT.replace("RESULT", result) + more
    one, other = replies_in_flask(source, DEBUGGED in more)
    assert (one == other) == is_fair
    assert verdict(project(source), domain={"gender": '{"F", "M"}'}) == ("proved" if is_fair else "unknown")
