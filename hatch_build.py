"""Builds the workbench in web/ into the package, with Deno. If that fails, the engine installs without it."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_STATIC = "src/stageline/server/static"
_SECONDS = 120


class WorkbenchHook(BuildHookInterface):  # type: ignore[type-arg]
    """Adds the built page to wheels, and to the checkout for editable installs."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if failure := build(Path(self.root)):
            self.app.display_warning(f"The workbench was not built: {failure}")
        build_data["artifacts"].append(f"/{_STATIC}/")


def build(root: Path) -> str | None:
    """Build the page, unless its source is unchanged. A failure is returned, and left in failure.txt for `serve`."""
    web, static = root / "web", root / _STATIC
    sources = sorted([*web.glob("*.json"), *(path for path in (web / "src").rglob("*") if path.is_file())])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    stamp = static / "source.sha256"
    if stamp.is_file() and stamp.read_text() == digest:
        return None
    failure = None
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _bundle(web, Path(scratch))
            (Path(scratch) / stamp.name).write_text(digest)
        except (ImportError, OSError, subprocess.SubprocessError) as error:
            detail = getattr(error, "stderr", None) or str(error)
            failure = (detail.decode(errors="replace") if isinstance(detail, bytes) else detail).strip()[-1500:]
        shutil.rmtree(static, ignore_errors=True)
        static.mkdir(parents=True, exist_ok=True)
        if failure:
            (static / "failure.txt").write_text(failure, "utf-8")
        else:
            for built in Path(scratch).iterdir():
                shutil.copy(built, static)
    return failure


def _bundle(web: Path, out: Path) -> None:
    from deno import find_deno_bin

    environment = {"DENO_TLS_CA_STORE": "system,mozilla", **os.environ, "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"}
    deadline = time.monotonic() + _SECONDS
    for arguments in (
        ["install", "--quiet"],
        ["bundle", "--quiet", "--minify", "--platform=browser", f"--output={out / 'app.js'}", "src/main.tsx"],
    ):
        subprocess.run(
            [find_deno_bin(), *arguments],
            cwd=web,
            env=environment,
            check=True,
            capture_output=True,
            timeout=deadline - time.monotonic(),
        )
    styles = sorted((web / "src" / "styles").glob("*.css"))
    (out / "app.css").write_bytes(b"\n".join(path.read_bytes() for path in styles))
    for name in ("index.html", "icon.svg"):
        shutil.copy(web / "src" / name, out)
    notices = sorted((web / "node_modules" / ".deno").glob("*/node_modules/**/LICENSE*"))
    (out / "licenses.txt").write_bytes(
        b"\n\n".join(b"%s\n%s" % (p.parent.name.encode(), p.read_bytes()) for p in notices)
    )


if __name__ == "__main__":
    sys.exit(build(Path(__file__).parent))
