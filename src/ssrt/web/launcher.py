"""A launcher for the page in the system's menu. Each opens a terminal, and closing that stops the page."""

import ctypes
import os
import plistlib
import re
import shlex
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import platformdirs

from ssrt.errors import error_context
from ssrt.extras import IS_APP
from ssrt.files import check_writable, write_atomically

DESCRIPTION = "Upscale 3D photos and videos"
ICON = Path(__file__).with_name("static") / "icon.svg"


def add_launcher(options: list[str], *, overwrite: bool) -> Path:
    """Write a launcher for `ssrt ui` with these options, and return its program."""
    # With -P, a folder named ssrt in the current folder is not taken for the package.
    command = [sys.executable, *([] if IS_APP else ["-P", "-m", "ssrt"]), "ui", *options]
    files = {"win32": _start_menu_link, "darwin": _application}.get(sys.platform, _desktop_entry)(command)
    changed = {path: new for path, new in files.items() if not (path.is_file() and path.read_bytes() == new)}
    check_writable(changed, overwrite=overwrite)
    write_atomically(changed, overwrite=overwrite)
    program = next(iter(files))
    with error_context(program):
        program.chmod(0o755)
    return program


def _desktop_entry(command: list[str]) -> dict[Path, bytes]:
    def as_string(text: str) -> str:
        return text.replace("\\", "\\\\").replace("\n", "\\n")

    quoted = ('"' + re.sub(r'["`$\\]', r"\\\g<0>", word).replace("%", "%%") + '"' for word in command)
    keys = {
        "Type": "Application",
        "Name": "ssrt",
        "Comment": DESCRIPTION,
        "Exec": " ".join(quoted),
        "Icon": str(ICON),
        "Terminal": "true",
        "Categories": "Graphics;Photography;",
    }
    text = "".join(["[Desktop Entry]\n", *(f"{key}={as_string(value)}\n" for key, value in keys.items())])
    return {platformdirs.user_data_path() / "applications/ssrt.desktop": os.fsencode(text)}


def _application(command: list[str]) -> dict[Path, bytes]:
    contents = Path.home() / "Applications/ssrt.app/Contents"
    script = f'#!/bin/sh\n[ -t 0 ] || exec open -a Terminal "$0"\nexec {shlex.join(command)}\n'
    facts = {"CFBundleName": "ssrt", "CFBundleExecutable": "ssrt", "CFBundlePackageType": "APPL"}
    # macOS starts a bundle whose program is a script under Rosetta, unless it names an architecture.
    native = {"LSArchitecturePriority": ["arm64"], "LSRequiresNativeExecution": True}
    return {contents / "MacOS/ssrt": script.encode(), contents / "Info.plist": plistlib.dumps(facts | native)}


def _start_menu_link(command: list[str]) -> dict[Path, bytes]:
    menu = platformdirs.user_data_path(roaming=True) / "Microsoft/Windows/Start Menu/Programs"
    with tempfile.TemporaryDirectory() as folder, error_context(menu, "cannot be written"):
        _save_shell_link(command, draft := Path(folder, "ssrt.lnk"))
        return {menu / draft.name: draft.read_bytes()}


def _save_shell_link(command: list[str], path: Path) -> None:
    """Have Windows' shell write a link, through its COM interfaces IShellLinkW and IPersistFile."""
    if sys.platform == "win32":

        def identifier(number: int) -> bytes:
            return uuid.UUID(f"{number:08x}-0000-0000-c000-000000000046").bytes_le

        def call(interface: ctypes.c_void_p, method: int, *arguments: object) -> None:
            methods = ctypes.cast(interface, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
            kinds = [ctypes.c_wchar_p if isinstance(each, str) else ctypes.c_void_p for each in arguments]
            signature = ctypes.WINFUNCTYPE(ctypes.HRESULT, ctypes.c_void_p, *kinds)
            signature(methods[method])(interface, *arguments)

        shell_link, link_interface, file_interface = map(identifier, (0x21401, 0x214F9, 0x10B))
        query_interface, save, set_description, set_arguments, set_path = 0, 6, 7, 11, 20
        link, file = ctypes.c_void_p(), ctypes.c_void_p()
        ctypes.oledll.ole32.CoInitialize(None)
        ctypes.oledll.ole32.CoCreateInstance(shell_link, None, 1, link_interface, ctypes.byref(link))
        call(link, set_path, command[0])
        call(link, set_arguments, subprocess.list2cmdline(command[1:]))
        call(link, set_description, DESCRIPTION)
        call(link, query_interface, file_interface, ctypes.byref(file))
        call(file, save, str(path), 1)
