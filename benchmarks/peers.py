"""Run a script beside another library, in a virtual environment of that library's own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

PEERS = Path(__file__).parent.parent / ".peers"
BUILDING = os.environ | {"PYTHONPATH": str(Path(__file__).with_name("peer_build"))}


def run_peer(name, installs, script, *arguments):
    """Run `script` in the environment `name`, and return the JSON on the last line that it prints.

    `installs` holds the arguments of each `pip install` that builds the environment, such as `[["numpy<2", "scipy"]]`.
    The environment is kept until they change.
    """
    home = PEERS / name
    interpreter, record = home / "bin" / "python", home / "installs.json"
    if not record.exists() or json.loads(record.read_text()) != installs:
        print(f"Installing {name} in {home}", file=sys.stderr)
        shutil.rmtree(home, ignore_errors=True)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        for install in installs:
            command = [interpreter, "-m", "pip", "install", "--quiet", *install]
            subprocess.run(command, check=True, stdout=sys.stderr, env=BUILDING)
        record.write_text(json.dumps(installs))
    # -P keeps the script's folder off the import path, where a benchmark could hide the peer that it is named after.
    done = subprocess.run([interpreter, "-P", script, *map(str, arguments)], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])
