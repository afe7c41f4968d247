"""What ComfyUI imports when this repository is cloned into its `custom_nodes`. The package is in src/ssrt."""

if __name__ == "ssrt":  # A program in the folder above a clone of that name means the installed package.
    import importlib
    import sys
    from pathlib import Path

    _search_path = sys.path
    sys.path = [each for each in _search_path if Path(each).resolve() != Path(__file__).resolve().parents[1]]
    try:
        del sys.modules["ssrt"]
        importlib.import_module("ssrt")
    finally:
        sys.path = _search_path
elif "comfy" in __import__("sys").modules:
    from .comfyui import NODE_CLASS_MAPPINGS, NODE_DISPLAY_NAME_MAPPINGS

    __all__ = ["NODE_CLASS_MAPPINGS", "NODE_DISPLAY_NAME_MAPPINGS"]
