"""MONAI Label's real server on loopback, with its stock app, in an environment of its own."""

import contextlib
import email
import json
import os
import shutil
import signal
import subprocess
import time

import httpx
import SimpleITK

from tests.helpers import LIVER, RETINA, ROOT, awnet, free_port, run

VENV = ROOT / ".venv-monailabel"
ONCE = {"Connection": "close"}  # the server drops a connection after an error


@contextlib.contextmanager
def serve(folder, *others):
    run(ROOT / "scripts/setup-monailabel", env=os.environ)
    shutil.copytree(VENV / "monailabel/sample-apps/monaibundle", folder / "app")
    (folder / "studies").mkdir()
    for task in ("retina", "liver"):
        awnet("copy", task, folder / "app/model")
    for bundle in others:
        shutil.copytree(bundle, folder / "app/model" / bundle.name)
    names = ",".join(bundle.name for bundle in (RETINA, LIVER, *others))
    port = free_port()
    command = f"monailabel start_server --app app --studies studies --host 127.0.0.1 --port {port}"
    command += f" --conf models {names} --conf zoo_source local --conf sam2 false"
    env = {**os.environ, "PATH": f"{VENV}/bin:{os.environ['PATH']}", "HOME": str(folder)}
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(
            command.split(), cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        ) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False, headers=ONCE) as client,
    ):
        try:
            deadline = time.monotonic() + 300
            while "Uvicorn running" not in (folder / "log").read_text():
                assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.2)
            yield client
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def infer(server, bundle, source, target):
    request = {"params": {"output": "image", "image": str(source)}}
    if source.is_file():
        request = {"params": {"output": "image"}, "files": {"file": (source.name, source.read_bytes())}}
    target.write_bytes(server.post(f"/infer/{bundle.name}", **request).raise_for_status().content)
    return target


def infer_as_slicer(server, bundle, source, folder):
    """Its client sends the first of each option that is offered, and asks for NRRD. Returns the image and the JSON."""
    offered = server.get("/info/").json()["models"][bundle.name]["config"]
    params = {name: value[0] if isinstance(value, list) else value for name, value in offered.items()}
    params |= {"result_extension": ".nrrd", "result_dtype": "uint8", "client_id": "user-xyz"}
    form = {"data": {"params": json.dumps(params)}, "files": {"file": (source.name, source.read_bytes())}}
    response = server.post(f"/infer/{bundle.name}", **form).raise_for_status()
    message = email.message_from_bytes(
        f"Content-Type: {response.headers['content-type']}\n\n".encode() + response.content
    )
    told, image = (part.get_payload(decode=True) for part in message.get_payload())
    (folder / "answer.nrrd").write_bytes(image)
    return SimpleITK.ReadImage(folder / "answer.nrrd"), json.loads(told)
