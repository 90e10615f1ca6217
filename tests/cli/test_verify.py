"""`sequela verify`, on a sound installation and on a broken one."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from pypdf import PdfReader

import sequela as package
from sequela.engine.phantoms.forms import FORMS


def record_in(folder):
    [json_path], [pdf_path] = folder.glob("*.json"), folder.glob("*.pdf")
    text = "".join("".join(page.extract_text().split()) for page in PdfReader(pdf_path).pages)
    assert hashlib.sha256(json_path.read_bytes()).hexdigest() in text
    return json.loads(json_path.read_text()), text


def test_a_sound_installation_passes_and_gets_a_record_to_sign(sequela, tmp_path):
    done = sequela("verify", "--out", tmp_path / "new folder")

    record, text = record_in(tmp_path / "new folder")
    assert "All checks passed." in done.stdout
    assert record["passed"]
    assert record["versions"]["sequela"] == package.__version__
    assert {trial["name"] for trial in record["trials"]} > FORMS.keys()
    for phrase in "Passed.", "Performed by", "Signature", "research use", *FORMS:
        assert "".join(phrase.split()) in text


def test_a_changed_coefficient_fails(sequela, tmp_path):
    copy = shutil.copytree(Path(package.__file__).parent, tmp_path / "sequela")
    [model] = copy.rglob("lung-quantec-2010.*")
    model.write_text(model.read_text().replace("0.126", "0.128"))

    done = sequela("verify", status=1, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})

    record, text = record_in(tmp_path)
    assert "FAIL lung-quantec-2010" in done.stdout
    assert not record["passed"]
    assert "Failed." in text
    assert "Passed." not in text


def test_an_unusable_folder_is_refused_before_the_run(sequela, tmp_path):
    (tmp_path / "taken").touch()
    assert "--out" in sequela("verify", "--out", tmp_path / "taken", status=2).stderr
