"""The pages of small package indexes, for a `Listener` to serve to the real installers."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

from tests.rig.listener import Page


def python_index(index, files, names):
    """The index and the files may be on two hosts."""
    for name in names:
        wheel, file = _wheel(name), f"{name}-1.0-py3-none-any.whl"
        link = f'<a href="{files.url}/files/{file}#sha256={hashlib.sha256(wheel).hexdigest()}">{file}</a>'
        index.pages[f"/simple/{name}/"] = Page(link.encode(), "text/html")
        files.pages[f"/files/{file}"] = Page(wheel, "application/octet-stream")


def npm_index(index, names):
    for name in names:
        tarball, path = _tarball(name), f"/{name}/-/{name}-1.0.0.tgz"
        integrity = f"sha512-{base64.b64encode(hashlib.sha512(tarball).digest()).decode()}"
        version = {
            "name": name,
            "version": "1.0.0",
            "dist": {"tarball": index.url + path, "integrity": integrity},
        }
        about = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        index.pages[f"/{name}"] = Page(json.dumps(about).encode(), "application/json")
        index.pages[path] = Page(tarball, "application/octet-stream")


def _wheel(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(
            f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        )
        wheel.writestr(
            f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    return data.getvalue()


def _tarball(name):
    data, manifest = io.BytesIO(), json.dumps({"name": name, "version": "1.0.0"}).encode()
    with tarfile.open(fileobj=data, mode="w:gz") as tarball:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(manifest)
        tarball.addfile(entry, io.BytesIO(manifest))
    return data.getvalue()
