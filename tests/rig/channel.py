"""A conda channel on loopback, with packages that are made on the spot."""

import hashlib
import io
import json
import platform
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

SUBDIR = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[platform.machine()]


class Channel:
    def __init__(self, folder):
        self.root, self.asked, self._records = folder / "conda-forge", [], {}
        for subdir in (SUBDIR, "noarch"):
            (self.root / subdir).mkdir(parents=True)
            (self.root / subdir / "repodata.json").write_text(json.dumps({"packages": {}}))
        asked = self.asked

        class Handler(SimpleHTTPRequestHandler):
            def log_message(self, *_):
                asked.append(self.path)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        mirror = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"CONDA_CHANNEL_ALIAS": mirror, "XDG_CACHE_HOME": str(folder / "own-cache")}

    def publish(self, name, version, files=None, depends=()):
        """By default it holds a program of its name, which prints its version."""
        files = {f"bin/{name}": f"#!/bin/sh\necho {version}\n"} if files is None else files
        index = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": SUBDIR}
        index["depends"] = list(depends)
        listed = {"paths": [{"_path": path, "path_type": "hardlink"} for path in files], "paths_version": 1}
        archive = self.root / SUBDIR / f"{name}-{version}-0.tar.bz2"
        with tarfile.open(archive, "w:bz2") as tar:
            about = {"info/index.json": json.dumps(index), "info/paths.json": json.dumps(listed)}
            for path, text in (files | about).items():
                entry = tarfile.TarInfo(path)
                entry.size, entry.mode = len(text), 0o755
                tar.addfile(entry, io.BytesIO(text.encode()))
        self._records[archive.name] = index | {"sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
        (self.root / SUBDIR / "repodata.json").write_text(json.dumps({"packages": self._records}))
        return archive

    def close(self):
        self._server.shutdown()
        self._server.server_close()
