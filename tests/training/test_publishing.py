"""The real Hub client against a stand-in on loopback, and installs outside the clone."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from safetensors.torch import load

import d3pm
from d3pm import card
from d3pm.checkpoint import CONFIG, WEIGHTS
from tests.bases import save_adapter
from tests.servers import CLIENT, ROOT, TOKEN, Call, Hub, app, bare_environment, free_port, serving
from tests.training.conftest import tiny
from train import product

# The client reads its address when it is imported, so it has a process of its own, which takes code by the line.
SHELL = """
import json, sys, d3pm
from train import cli
def run(*words):
    sys.argv = ["train", *words]
    try:
        cli.main()
    except SystemExit as stop:
        return stop.code
answers, sys.stdout = sys.stdout, sys.stderr
for line in sys.stdin:
    try:
        answer = eval(line)
    except (OSError, ValueError) as error:
        answer = str(error)
    print(json.dumps(answer), file=answers, flush=True)
"""
CONSTANTS = "vars(sys.modules['huggingface_hub'].constants)"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    home = tmp_path_factory.mktemp("hub")
    with serving(Hub) as server:
        server.variables = {
            "HF_ENDPOINT": server.site,
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "cache"),
        }
        server.variables |= {
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "D3PM_CACHE": str(home / "data"),
        }
        environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | server.variables
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", SHELL], cwd=ROOT, env=environment, **pipes) as client:

            def ask(code):
                print(code, file=client.stdin, flush=True)
                return json.loads(client.stdout.readline())

            server.ask, server.run = ask, lambda *words: ask(f"run(*{list(map(str, words))})")
            yield server


def private(created):
    return created.get("private") or created.get("visibility") == "private"


def test_training_pushes_a_private_model_that_loads_and_samples_the_same(hub, text, tmp_path):
    settings = [*tiny("quick-text", "tokens=pieces", 'shares={"absorbing":1}'), "--credit", "<img src=x> [A](b)"]
    assert (
        hub.run(
            "fit",
            "quick-text",
            "--data",
            text,
            "--out",
            tmp_path / "run",
            "--steps",
            2,
            "--push",
            "me/words",
            *settings,
        )
        == 0
    )
    files, model = hub.files["me/words"], d3pm.load(tmp_path / "run", "cpu")
    assert sorted(files) == ["README.md", "config.json", "model.safetensors", "tokenizer.model"]
    assert all(map(private, hub.asked))
    assert hub.ask("d3pm.load('me/words', 'cpu').sample(2, seed=0).tolist()") == model.sample(2, seed=0).tolist()
    page = files["README.md"].decode()
    expected = [
        "fit quick-text --data text --out run --steps 2",
        f"{model.config.figures[0].bits:.3f} ±",
        'load("me/words")',
    ]
    assert all(
        part in page for part in [*expected, model.decode(model.sample(1, seed=0)[0]), "&#60;img src=x&#62; &#91;A"]
    )
    assert not any(str(tmp_path).encode() in content for content in files.values())


def test_a_card_is_renewed_unless_somebody_edited_it(hub, tiny_image, tmp_path):
    tiny_image.save(tmp_path)
    for stray in ("secret.txt", "tokenizer.model"):
        (tmp_path / stray).write_text("mine")
    assert hub.run("push", tmp_path, "me/pictures", "--public") == 0
    files = hub.files["me/pictures"]
    assert (sorted(files), private(hub.asked[-1])) == (
        ["README.md", "config.json", "model.safetensors", "samples.png"],
        False,
    )
    push = f"d3pm.load({str(ROOT / 'tests/fixtures/format-1/text')!r}).push_to_hub('me/pictures', private=False)"
    assert hub.ask(push).endswith("/me/pictures")
    assert b"Data: characters" in files["README.md"]
    files["README.md"] = edited = files["README.md"].replace(b"## Data", b"## My data")
    assert hub.run("push", tmp_path, "me/pictures", "--public") == 0
    assert files["README.md"] == edited
    (tmp_path / card.CARD).write_text("My own card")
    assert hub.run("push", tmp_path, "me/own-card") == 0
    assert hub.files["me/own-card"]["README.md"] == b"My own card"
    hub.files["me/from-the-form"] = {"README.md": b"---\r\nlicense: mit\r\n---\r\n"}
    assert hub.run("push", ROOT / "tests/fixtures/format-1/palettes", "me/from-the-form") == 0
    assert all(part in hub.files["me/from-the-form"]["README.md"] for part in (b"\nlicense: mit\n---", b"## Samples"))
    hub.files["me/bert"] = {"config.json": b'{"model_type": "bert"}'}
    assert "another kind of model" in hub.run("push", tmp_path, "me/bert")


def test_a_public_repository_gets_nothing_until_that_is_asked_for(hub, tiny_text, text, tmp_path):
    tiny_text.save(model := tmp_path / "model")
    hub.files |= {"me/open": {}, "me/open-space": {}}
    hub.public |= {"me/open", "me/open-space"}
    blobs = set(hub.blobs)
    for answer in (
        hub.run("push", model, "me/open"),
        hub.ask(f"d3pm.load({str(model)!r}).push_to_hub('me/open')"),
        hub.run("fit", "quick-text", "--data", text, "--out", tmp_path / "run", "--steps", 1, "--push", "me/open"),
        hub.run("deploy", "me/open-space", "--model", model),
    ):
        assert "is public, so nothing was uploaded" in answer
        assert "--public" in answer
    assert (hub.files["me/open"], hub.files["me/open-space"], set(hub.blobs)) == ({}, {}, blobs)
    assert not (tmp_path / "run").exists()
    assert hub.run("push", model, "me/open", "--public") == 0
    assert "model.safetensors" in hub.files["me/open"]


def test_damaged_weights_are_refused_from_the_hub_and_mended_in_its_cache(hub, tiny_text, tmp_path):
    tiny_text.save(tmp_path)
    config, weights = ((tmp_path / name).read_bytes() for name in ("config.json", "model.safetensors"))
    zeroed = weights[:-9000] + bytes(8192) + weights[-808:]
    hub.files["me/zeroed"] = {"config.json": config, "model.safetensors": zeroed}
    hub.files["me/sound"] = {"config.json": config, "model.safetensors": weights}
    assert "its checksum is not" in hub.ask("d3pm.load('me/zeroed').num_states")
    cached = Path(hub.ask("str(d3pm.loading.locate('me/sound'))"), "model.safetensors").resolve()
    cached.unlink()
    cached.write_bytes(zeroed)
    assert hub.ask("d3pm.load('me/sound').num_states") == 5


@pytest.mark.parametrize(
    ("verb", "part", "status", "headers", "cause"),
    [
        ("sample", "/resolve/", 401, {"X_Error_Code": "GatedRepo"}, "is gated"),
        ("sample", "safetensors", 403, {"X_Error_Code": "GatedRepo"}, "is gated"),
        ("sample", "/resolve/", 403, {"X_Error_Message": "Access to this resource is disabled."}, "been disabled"),
        ("sample", "/resolve/", 451, {"X_Error_Message": "Not in your region"}, "Not in your region"),
        ("push", "/repos/create", 429, {}, "rate limit"),
        ("push", "/objects/batch", 403, {"X_Error_Message": "Storage limit reached"}, "Storage limit reached"),
        ("push", "/lfs/", 413, {}, "answered 413"),
    ],
)
def test_a_refusal_by_the_hub_names_its_cause(hub, tiny_text, tmp_path, verb, part, status, headers, cause):
    tiny_text.save(tmp_path)
    repo = f"me/refused-{len(hub.files)}"
    hub.files[repo] = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    hub.faults[part] = status, headers
    answer = hub.run("sample", repo) if verb == "sample" else hub.run("push", tmp_path, repo)
    hub.faults.clear()
    assert re.fullmatch(f"Error: {repo} .*{cause}.*", answer)


def test_a_failed_xet_transfer_is_one_line(hub, tiny_text, tmp_path):
    pytest.importorskip("hf_xet")
    tiny_text.save(tmp_path)
    hub.files["me/xet"] = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    hub.xet.add("me/xet")
    hub.ask(f"{CONSTANTS}.update(HF_HUB_DISABLE_XET=False)")
    download, upload = hub.run("sample", "me/xet"), hub.run("push", tmp_path, "me/xet")
    hub.ask(f"{CONSTANTS}.update(HF_HUB_DISABLE_XET=True)")
    assert re.fullmatch("Error: me/xet is not a folder, and the Hub did not supply it: .*400.*", download)
    assert re.fullmatch("Error: me/xet was not updated: .*400.*", upload)


def test_every_failure_is_one_line(hub, tiny_text, tmp_path):
    tiny_text.save(tmp_path)
    config, weights = ((tmp_path / name).read_bytes() for name in ("config.json", "model.safetensors"))
    hub.files |= {
        "me/empty": {},
        "me/cut": {"config.json": config, "model.safetensors": weights[:-99]},
        "me/newer": {"config.json": config.replace(b'"format_version": 1', b'"format_version": 3')},
        "me/pickled": {"config.json": config, "pytorch_model.bin": b"never read"},
    }
    reasons = {
        "none": "no such repository",
        "empty": "has no config.json",
        "cut": "cut short",
        "newer": "Upgrade",
        "pickled": "has no model.safetensors",
    }
    answers = {reason: hub.run("sample", f"me/{name}") for name, reason in reasons.items()}
    for token, reason in (("wrong", "token is not valid"), ("", "needs a token"), (TOKEN, None)):
        hub.ask(f"sys.modules['os'].environ.update(HF_TOKEN={token!r})")
        answers |= {reason: hub.run("push", tmp_path, "me/tiny")} if reason else {}
    hub.ask(f"{CONSTANTS}.update(ENDPOINT='http://127.0.0.1:{free_port()}')")
    answers["cannot be reached"] = hub.run("push", tmp_path, "me/tiny")
    hub.ask(f"{CONSTANTS}.update(ENDPOINT={hub.site!r}, HF_HUB_OFFLINE=True)")
    answers["Check the network"] = hub.run("sample", "me/never-seen")
    hub.ask(f"{CONSTANTS}.update(HF_HUB_OFFLINE=False)")
    assert {reason: answer for reason, answer in answers.items() if reason not in answer or "\n" in answer} == {}


def test_a_space_gets_the_app_and_its_models_and_nothing_else(hub, tiny_text, tmp_path):
    tiny_text.save(tmp_path / "mine")
    assert hub.run("deploy", "me/space") == 0
    assert (hub.asked[-1]["sdk"], hub.asked[-1]["hardware"], private(hub.asked[-1])) == ("gradio", "cpu-basic", True)
    files = hub.files["me/space"]
    files["app/stale.py"] = b""
    assert hub.run("deploy", "me/space", "--hardware", "zero", "--model", tmp_path / "mine") == 0
    assert hub.asked[-1] == {"flavor": "zero-a10g"}
    assert {name.split("/")[0] for name in files} == {
        "README.md",
        "requirements.txt",
        "app.py",
        "app",
        "d3pm",
        "models",
    }
    assert not [name for name in files if "stale" in name or "pycache" in name]
    assert {"spaces", "torch>=2.8,<2.12", "torchvision"} < set(files["requirements.txt"].decode().split())
    front = yaml.safe_load(files["README.md"].decode().split("---")[1])
    assert (front["sdk"], front["app_file"], front["python_version"]) == ("gradio", "app.py", "3.12")
    assert f"gradio=={front['sdk_version']}" in (ROOT / ".ci/constraints.txt").read_text()
    hub.files["me/other"] = {"app/main.py": b"somebody's work"}
    assert "holds another app" in hub.run("deploy", "me/other")
    assert "main(['--model=models/mine', '--zero-gpu'])" in files["app.py"].decode()


def test_a_space_keeps_its_models_until_they_are_replaced_or_removed(hub, tiny_text, tiny_image, tmp_path):
    def deployed(*options):
        assert hub.run("deploy", "me/kept", *options) == 0
        files = hub.files["me/kept"]
        offered = re.findall(r"--model=models/(\w+)", files["app.py"].decode())
        return offered, {name: content for name, content in files.items() if name.startswith("models/")}

    shutil.copytree(ROOT / "tests/fixtures/format-1/run", tmp_path / "words")
    tiny_image.save(tmp_path / "pictures")
    tiny_text.save(tmp_path / "new/words")
    offered, held = deployed("--model", tmp_path / "words")
    assert sorted(held) == [f"models/words/{name}" for name in ("config.json", "model.safetensors", "tokenizer.model")]
    assert deployed() == (["words"], held)
    offered, more = deployed("--model", tmp_path / "pictures")
    assert (offered, held.items() <= more.items()) == (["pictures", "words"], True)
    assert "It has: pictures, words." in hub.run("deploy", "me/kept", "--remove-model", "picture")
    assert deployed("--model", tmp_path / "new/words", "--remove-model", "pictures") == (
        ["words"],
        {f"models/words/{name}": (tmp_path / "new/words" / name).read_bytes() for name in (CONFIG, WEIGHTS)},
    )


def test_an_adapter_is_pushed_and_deployed_without_its_base(hub, tiny_bert, tmp_path):
    hub.files["me/base"] = {path.name: path.read_bytes() for path in tiny_bert.iterdir()}
    save_adapter(tiny_bert, tmp_path / "mine")
    assert hub.run("push", tmp_path / "mine", "me/adapter") == 0
    assert b"me/base" in hub.files["me/adapter"]["README.md"]
    assert not any("word_embeddings" in name for name in load(hub.files["me/adapter"][WEIGHTS]))
    sample = "d3pm.load({!r}, 'cpu').sample(2, steps=3, seed=0).tolist()".format
    assert hub.ask(sample("me/adapter")) == hub.ask(sample(str(tmp_path / "mine")))
    assert len(hub.ask(sample("me/adapter"))) == 2
    assert hub.run("deploy", "me/adapted", "--model", tmp_path / "mine") == 0
    assert {f"models/mine/{WEIGHTS}", "models/mine/tokenizer.json"} <= hub.files["me/adapted"].keys()


STRAYS = [
    "app/my_notes.py",
    "app/static/my_notes.js",
    "app/static/my_notes.html",
    "app/static/my_backup/main.js",
    "app/examples/cifar10/5-my_face.png",
    "d3pm/my_keys.py",
    "d3pm/checkpoints/my_run/config.json",
    "d3pm/checkpoints/my_run/model.safetensors",
    "d3pm/checkpoints/lm1b/my_state.safetensors",
]


def copy_with_strays(folder):
    """The project's files and the strays, without git. Returns the names of the first."""
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    names = [name for name in listed.splitlines() if (ROOT / name).exists()]
    picture = (ROOT / "app/examples/cifar10/1-cat.png").read_bytes()  # the page opens a stray example
    for name in [*names, *STRAYS]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture if name in STRAYS else (ROOT / name).read_bytes())
    return names


def test_a_space_gets_all_of_the_page_and_no_stray_file(tmp_path, monkeypatch):
    names = copy_with_strays(tmp_path)
    monkeypatch.setattr(product, "APP", tmp_path / "app")
    monkeypatch.setattr(product, "LIBRARY", tmp_path / "d3pm")
    monkeypatch.setattr(d3pm.checkpoint, "BUNDLED", tmp_path / "d3pm/checkpoints")
    staged = set(product.files())
    assert staged <= set(names)
    needed = {name for name in names if name.startswith("app/") or name.endswith("/lm1b/tokenizer.model")}
    assert {name for name in needed - staged if not name.endswith(".d.ts")} == {"app/schema.py"}  # these check types


def test_an_install_serves_the_page_and_trains(hub, text, tiny_image, tmp_path):
    """From a git address and from a wheel. Both give the same files, so one is then run."""
    copy_with_strays(tmp_path / "clone")
    for words in (["init", "-q"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "all"]):
        subprocess.run(["git", *words], cwd=tmp_path / "clone", check=True)
    offline = ["-q", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", "wheel", *offline, "-w", tmp_path, tmp_path / "clone"], check=True)
    installed = []
    for name, source in (("git", f"git+{(tmp_path / 'clone').as_uri()}"), ("wheel", next(tmp_path.glob("*.whl")))):
        tools = bare_environment(tmp_path / name)
        subprocess.run(
            [tools / "python", "-m", "pip", "install", *offline, "-I", "--no-compile", source], cwd=tmp_path, check=True
        )
        packages = next((tmp_path / name).glob("lib/*/site-packages"))
        installed.append(
            {
                path.relative_to(packages): path.read_bytes()
                for path in packages.glob("d3pm*/**/*.*")
                if "-info" not in str(path)
            }
        )
    assert installed[0] == installed[1]
    assert {path.parts[0] for path in installed[0]} == {"d3pm", "d3pm_app", "d3pm_train"}
    packed = {path.as_posix() for path in installed[0] if "checkpoints" in path.parts}
    assert {name.split("/")[2] for name in packed} == set(d3pm.checkpoint.included())
    assert not packed.intersection(STRAYS)
    shutil.rmtree(tmp_path / "clone")

    environment = os.environ | hub.variables
    words = [
        "fit",
        "quick-text",
        "--data",
        text,
        "--out",
        "run",
        "--steps",
        "1",
        "--push",
        "me/installed",
        *tiny("quick-text"),
    ]
    for each in (words, ["deploy", "me/installed-space"]):
        subprocess.run([tools / "d3pm-train", *each], cwd=tmp_path, env=environment, check=True)
    assert sorted(hub.files["me/installed-space"]["requirements.txt"].split())[0] == b"accelerate>=1.16"
    assert Path("app/static/main.js").as_posix() in hub.files["me/installed-space"]
    assert not set(hub.files["me/installed-space"]).intersection(STRAYS)
    with app([tools / "d3pm-playground", "--model", "me/installed"], tmp_path, **hub.variables) as (_, address):
        catalogue = CLIENT.get(f"{address}/playground/catalogue").json()
        assert [len(model["examples"]) for model in catalogue["pictures"]] == [6, 5, 5]  # with the stray
        assert catalogue["defaults"]["text_model"] == "installed"
        assert Call(address, "blanks", {"sentence": "a _", "text_model": "lm1b"}).messages()
