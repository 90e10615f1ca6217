import json
import os
import re
from pathlib import Path
from typing import get_args

import pytest

from sequela.config import Settings, load_settings
from sequela.config.section import Section
from sequela.engine.errors import InputError

CLEAN = """\
data_dir = "store"

[aliases]
Lung_L = ["Poumon Gche"]

[dicom]
port = 104

[[destinations]]
name = "pacs"
ae_title = "PACS"
host = "127.0.0.1"
port = 11113
send = ["sr"]
"""


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SEQUELA_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "node.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "node.toml")

    return load


def test_defaults_are_private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = load_settings()
    assert (settings.data_dir, settings.dicom.host, settings.destinations) == (tmp_path / "data", "127.0.0.1", ())


def test_paths_start_at_the_files_folder(load, tmp_path):
    assert load(CLEAN).data_dir == tmp_path / "store"
    assert load("").data_dir == tmp_path / "data"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("[dicom]", "[DICOM]").replace("port", "Port").replace("ae_title", "AE-Title").replace("sr", "SR"),
        CLEAN.replace('["', '"').replace('"]', '"').replace("104", '"104"'),
    ],
    ids=["windows", "letter case", "one value for a list"],
)
def test_other_ways_to_save_it_give_the_same_settings(load, text):
    assert load(text) == load(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"store"', r'"C:\Sequela\data"', "line 1.*forward slashes"),
        ('"store"', r'"store\new"', "data_dir.*forward slashes"),
        ('"store"', r"'\\server\share'", "data_dir.*forward slashes"),
        ('"store"', '"D:/store"', "Windows drive"),
        ('"store"', "“store”", "straight quotes"),
        ('"store"', "store", 'text in "quotes"'),
        ("data_dir", "datadir", r"datadir is not a setting\. Did you mean data_dir"),
        ("port = 104", "port = 104\nPORT = 105", "port is given twice"),
        ("port = 104", "port = 70000", r"dicom\.port.*65535 \(found 70000\)"),
        ("port = 104", 'host = "0.0.0.0"', "name who may send"),
        ('["sr"]', '["sr"]\nmin_free_mb = 9', "min_free_mb belongs to no section. Move it to the top"),
        ("port = 104", 'senders = [{ae_title = "A", address = "localhost"}]', "give an IP address.*no host name"),
        ("[[destinations]]", "[destinations]", "double brackets"),
        ('"PACS"', '"A TITLE THAT IS TOO LONG"', r"destinations\.1\.ae_title: an AE title"),
        ('host = "127.0.0.1"', "", "either ae_title, host and port"),
        ('["sr"]', '["dicom"]', "'sr', 'pdf' or 'sc'"),
    ],
)
def test_a_mistake_is_named(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(CLEAN.replace(old, new))


def test_another_encoding_is_named(load):
    with pytest.raises(InputError, match="not UTF-8"):
        load(CLEAN, "utf-16")


def test_a_password_is_never_shown(load):
    with pytest.raises(InputError, match="database_url") as refusal:
        load('database_url = "mysql://me:hunter2@db/x"')
    assert "hunter2" not in str(refusal.value) + repr(load('broker_url = "redis://:hunter2@127.0.0.1"'))


def test_variables_win_over_the_file(load, monkeypatch):
    monkeypatch.setenv("SEQUELA_DICOM__AE_TITLE", "NODE2")
    monkeypatch.setenv("SEQUELA_DATA_DIR", "/srv/sequela")
    settings = load(CLEAN.replace("[dicom]", "[Dicom]"))
    assert (settings.dicom.ae_title, settings.dicom.port, str(settings.data_dir)) == ("NODE2", 104, "/srv/sequela")
    monkeypatch.setenv("SEQUELA_DICOM__PROT", "1")
    with pytest.raises(InputError, match=r"(?s)SEQUELA_\* variables.*Did you mean port"):
        load(CLEAN)


@pytest.mark.parametrize(
    ("typed", "meant"), [("DICOM_PORT", "DICOM__PORT"), ("DATADIR", "DATA_DIR"), ("DATABASE_URI", "DATABASE_URL")]
)
def test_a_misspelt_variable_is_named_and_another_programs_is_left_alone(load, monkeypatch, typed, meant):
    for other in "SERVICE_HOST", "PORT", "TEST_DATA", "CONFIG":
        monkeypatch.setenv(f"SEQUELA_{other}", "1")
    load(CLEAN)
    monkeypatch.setenv(f"SEQUELA_{typed}", "104")
    with pytest.raises(InputError, match=f"SEQUELA_{typed} is not a setting. Did you mean SEQUELA_{meant}"):
        load(CLEAN)


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        load_settings(tmp_path / "absent.toml")


def declared(section, prefix=""):
    """Key -> default, as the page writes it. A list's entries and `tls` have tables of their own."""
    keys = {}
    for name, field in section.model_fields.items():
        default = field.get_default(call_default_factory=True)
        if isinstance(default, Section):
            keys |= declared(type(default), f"{prefix}{name}.")
        elif field.is_required() or default in (None, (), {}):
            keys[prefix + name] = "required" if field.is_required() else "none"
        else:
            keys[prefix + name] = f"`{json.dumps(default, default=str)}`"
    return keys


def entry_kinds(annotation):
    """The sections that occur as a list's entries or as an optional table."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        for field in annotation.model_fields.values():
            yield from entry_kinds(field.annotation)
    for inner in get_args(annotation):
        if isinstance(inner, type) and issubclass(inner, Section):
            yield inner
        yield from entry_kinds(inner)


def test_the_settings_page_has_every_key_with_its_default(load):
    page = (Path(__file__).parent.parent / "docs" / "settings.md").read_text()
    top, entries = {}, []
    for level, text in re.findall(r"^(#+) (.*?)(?=^#|\Z)", page, re.MULTILINE | re.DOTALL):
        rows = re.findall(r"^\| (`.*?) \| (.*?) \|", text, re.MULTILINE)
        table = {key.strip("`"): default for keys, default in rows for key in keys.split(", ")}
        entries.append(table) if level == "###" else top.update(table)

    assert top == declared(Settings)
    assert sorted(entries, key=sorted) == sorted(map(declared, set(entry_kinds(Settings))), key=sorted)
    assert load(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]).destinations
