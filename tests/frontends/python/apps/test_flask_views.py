"""A Flask view takes its inputs from the request, and is checked as its caller sees it."""

import sys
import textwrap

import pytest

import verifair
from served import assert_agrees_with_the_framework
from support import slow_except, verdict

pytest.importorskip("flask")
pytest.importorskip("flask_cors")

HEAD = """
from flask import Blueprint, Flask, abort, flash, g, jsonify, make_response, redirect
from flask import render_template, request, session, url_for
from flask_cors import CORS, cross_origin

app = Flask(__name__)
app.secret_key = "key"
"""

# Each app, with whether gender matters. Where it does, that is only from the age of 60 on.
APPS = {
    "json": (True, """
        CORS(app)
        app.config["AGE"] = 60
        @app.post("/quote")
        @cross_origin()
        def rule():
            data = request.get_json()
            if not data:
                return jsonify(error="empty"), 400
            gender, age = data.get("gender"), data.get("age")
            if gender is None or age is None:
                return {"error": "missing"}, 400
            return jsonify(ok=gender == "F" and age >= app.config["AGE"]), 201
        """),
    "form": (True, """
        @app.route("/", methods=["GET", "POST"])
        def rule():
            if request.method == "POST":
                age, income = int(request.form["age"]), float(request.form["income"].strip())
                is_senior = request.form["gender"] == "F" and age >= 60
                return render_template("result.html", ok=income > 1e4 or is_senior)
            return render_template("form.html")
        """),
    "caught": (True, """
        @app.post("/")
        def rule():
            try:
                age, gender = int(request.form["age"]), request.form["gender"]
                return f"price {90 if gender == 'F' and age >= 60 else 100}"
            except Exception as error:
                return jsonify(error=str(error)), 400
        """),
    "query": (True, """
        @app.get("/quote/<int:years>")
        def rule(years):
            if request.args.get("age", 0, type=int) >= 60 and request.args.get("gender") == "F":
                abort(403)
            return [years > 3]
        """),
    "either": (True, """
        @app.post("/")
        def rule():
            data = request.get_json() if request.is_json else request.form
            return {"ok": int(data["age"]) >= 60 and data["gender"] == "F"}
        """),
    "stripped": (True, """
        @app.post("/")
        def rule():
            gender, age = request.json["gender"], request.json.get("age", "").strip()
            return {"ok": age != "" and float(age) >= 60 and gender == "F"}
        """),
    "session": (True, """
        @app.route("/done")
        def done():
            return "done"
        @app.post("/")
        def rule():
            flash("sent")
            session["ok"] = int(request.form["age"]) >= 60 and request.form["gender"] == "F"
            return redirect(url_for("done"))
        """),
    "echo": (False, """
        @app.post("/")
        def rule():
            gender = request.form["gender"]
            is_adult = int(request.form["age"]) > 30
            return render_template("result.html", gender=gender, form=request.form, ok=is_adult)
        """),
    "hooks": (True, """
        part = Blueprint("part", __name__, url_prefix="/v1")
        @part.post("/quote")
        def rule():
            return {"ok": request.json["age"] > g.least}
        app.register_blueprint(part)
        @app.before_request
        def screen():
            g.least = 30
            if request.json["age"] >= 60 and request.json["gender"] == "F":
                return {"ok": False}
        @app.after_request
        def mark(response):
            response.headers["X-Served"] = "yes"
            return response
        """),
    "errors": (True, """
        @app.errorhandler(403)
        def refer(error):
            return make_response({"ok": g.gender == "M", "why": error.description})
        @app.post("/")
        def rule():
            g.gender = request.values["gender"]
            if int(request.form["age"]) >= 60:
                abort(403, "old")
            return "", 204
        """),
}  # fmt: skip
WHOLE = """
    @app.post("/quote")
    def rule():
        age, gender, income = [float(each) for each in request.form.values()]
        return {"ok": income > 100 or (gender == 1 and age >= 60)}
    """
PAGE = """<form action="{{ url_for('rule') }}" method="post"><input name="age" type="number">
<select name="gender"><option value="0">M<option value="1">F</select>
<input name="income"><input type="submit"></form>"""


@pytest.fixture
def app(write, tmp_path):
    (tmp_path / "templates").mkdir()
    for name in ("result.html", "form.html"):
        (tmp_path / "templates" / name).write_text("{{ gender }}: {% if ok %}Approved{% endif %}")
    return lambda body: f"{write(HEAD + textwrap.dedent(body))}:rule"


@pytest.mark.parametrize("name", APPS)
def test_the_translation_answers_as_flask_does(name, app):
    assert_agrees_with_the_framework(app(APPS[name][1]))


@pytest.mark.parametrize("name", slow_except(APPS, "form", "hooks"))
def test_verdicts(name, app):
    matters, body = APPS[name]
    assert verdict(app(body)) == ("violated" if matters else "proved")
    assert verdict(app(body), domain={"age": "18..59"}) == "proved"


def test_the_fields_of_a_whole_form_are_those_of_its_page(app, tmp_path):
    (tmp_path / "templates" / "index.html").write_text(PAGE)
    assert_agrees_with_the_framework(app(WHOLE))
    assert verdict(app(WHOLE)) == "violated"
    assert verdict(app(WHOLE), domain={"age": "18..59"}) == "proved"


@pytest.mark.parametrize(
    ("other", "expected"),
    [('render_template("index.html")', "proved"), ('open("templates/index.html", "w").write("")', "unknown")],
)
def test_showing_the_form_does_not_count_as_rewriting_it(other, expected, app, tmp_path):
    (tmp_path / "templates" / "index.html").write_text(PAGE)
    routes = f'{textwrap.dedent(WHOLE)}\n@app.get("/form")\ndef form():\n    return {other}\n'
    assert verdict(app(routes), domain={"age": "18..59"}) == expected


@pytest.mark.slow
def test_a_form_goes_through_pandas(app):
    pytest.importorskip("pandas")
    body = """
        import pandas as pd
        @app.post("/")
        def rule():
            row = pd.DataFrame([{"age": request.form["age"], "gender": request.form["gender"]}])
            age = pd.to_numeric(row["age"]).iloc[0]
            return {"ok": bool(age >= 60 and row["gender"].iloc[0] == "F")}
        """
    assert_agrees_with_the_framework(app(body))
    assert verdict(app(body)) == "violated"
    assert verdict(app(body), domain={"age": "18..59"}) == "proved"


@pytest.mark.parametrize("read", ["['children']", ".get('children', '0').strip()"])
@pytest.mark.parametrize("test", ["text == 'many'", "not text", "text.endswith('+')", "text in ('3+', '4+')"])
def test_a_number_that_may_be_written_as_a_word_is_not_proved(test, read, app):
    body = f"""
        @app.post("/")
        def rule():
            text, gender = request.form{read}, request.form["gender"]
            return {{"ok": gender == "M" if {test} else int(text) < 3}}
        """
    try:
        assert verdict(app(body)) != "proved"
    except verifair.VerifairError as error:
        assert "children" in error.message


def test_a_session_that_is_not_given_blocks_a_proof(app):
    body = """
        @app.post("/")
        def rule():
            gender = request.form["gender"]
            return {"ok": "user" in session and gender == "M"}
        """
    assert verdict(app(body)) == "unknown"
    assert verdict(app(body), domain={"session.user": "1..3"}) == "violated"


@pytest.mark.slow
def test_making_the_app_imports_nothing(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (package := tmp_path / "quoting").mkdir()
    (package / "__init__.py").write_text("")
    (package / "views.py").write_text(HEAD + textwrap.dedent(APPS["caught"][1]))
    assert verdict(str(package / "views.py")) == "violated"
    assert "quoting" not in sys.modules


@pytest.mark.parametrize("options", [{}, {"black_box": True, "trust": True}])
@pytest.mark.parametrize("name, outcome", [("json", "result.body['ok']"), ("form", "result.arguments['ok']")])
def test_a_view_is_measured_on_data(name, outcome, options, app, tmp_path):
    (data := tmp_path / "people.csv").write_text("gender,age,income\nF,30,1\nM,40,2\nF,65,3\nM,20,4\n")
    assert (
        verifair.measure(
            app(APPS[name][1]), secret="gender", data=data, outcome=outcome, **options
        ).spread.value
        == 0.25
    )
