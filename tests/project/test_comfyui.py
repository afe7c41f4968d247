"""The ComfyUI node, in a stand-in for the host's two modules, and its installer."""

import runpy
import subprocess
import sys
from importlib.metadata import version
from importlib.util import module_from_spec, spec_from_file_location
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import torch
from helpers import ROOT, run

import ssrt


@pytest.fixture
def host(monkeypatch):
    comfy = MagicMock()
    comfy.model_management.get_torch_device.return_value = torch.device("cpu")
    monkeypatch.setitem(sys.modules, "comfy", comfy)
    monkeypatch.setitem(sys.modules, "comfy.utils", comfy.utils)
    # ComfyUI names a node's module after its folder's path.
    spec = spec_from_file_location(name := str(ROOT).replace(".", "_x_"), ROOT / "__init__.py")
    monkeypatch.setitem(sys.modules, name, module := module_from_spec(spec))
    spec.loader.exec_module(module)
    del sys.modules[f"{name}.comfyui"]
    (node,) = module.NODE_CLASS_MAPPINGS.values()
    return SimpleNamespace(
        node=node,
        run=getattr(node(), node.FUNCTION),
        management=comfy.model_management,
        bar=comfy.utils.ProgressBar,
    )


@pytest.mark.parametrize("channels", [3, 4])
def test_the_node_is_called_as_comfyui_calls_it(host, channels):
    left, right = torch.rand(2, 2, 9, 12, channels)
    given = {"left": left, "right": right, "model": "clean", "scale": 4}
    assert given.keys() == host.node.INPUT_TYPES()["required"].keys()
    with torch.inference_mode():
        results = host.run(**given)
    expected = ssrt.load(device="cpu")(left[..., :3].movedim(3, 1), right[..., :3].movedim(3, 1))
    for result, view, _ in zip(results, expected, host.node.RETURN_TYPES, strict=True):
        assert result.shape == (2, 36, 48, channels)
        torch.testing.assert_close(result[..., :3], view.clamp(0, 1).movedim(1, 3))
    shown = [call.args[0] for call in host.bar.return_value.update_absolute.call_args_list]
    assert shown == sorted(shown)
    assert shown[-1] == host.bar.call_args.args[0]
    assert host.management.free_memory.call_args.args[1] == torch.device("cpu")


def test_the_node_takes_the_hosts_own_upscale_model(host):
    def nearest(tile):
        return torch.nn.functional.interpolate(tile, scale_factor=4)

    model = MagicMock(side_effect=nearest, device="where it was")
    views = torch.rand(2, 1, 9, 12, 3)
    optional = {"detail_model": model, "detail_strength": 0.5}
    assert optional.keys() == host.node.INPUT_TYPES()["optional"].keys()
    with torch.inference_mode():
        results = host.run(*views, "fast", 2, **optional)
    expected = ssrt.load("fast", scale=2, detail=nearest, detail_strength=0.5)(*views[:, 0].numpy())
    torch.testing.assert_close(results[1][0].numpy(), expected[1])
    assert [call.args[0] for call in model.to.call_args_list] == [torch.device("cpu"), "where it was"]


def test_the_host_chooses_the_device_and_can_cancel(host):
    host.management.throw_exception_if_processing_interrupted.side_effect = InterruptedError
    with pytest.raises(InterruptedError):
        host.run(*torch.rand(2, 1, 9, 12, 3), "photo", 2)
    host.management.get_torch_device.return_value = torch.device("cuda:7")
    with pytest.raises(ssrt.SSRTError, match="cuda:7"):
        host.run(*torch.rand(2, 1, 9, 12, 3), "photo", 2)


@pytest.mark.parametrize("code", [0, 1])
def test_installing_holds_the_hosts_torch(monkeypatch, code):
    constraints = []
    monkeypatch.setattr(
        subprocess, "call", lambda command: constraints.append(command[5].read_text()) or code
    )
    install = runpy.run_path(ROOT / "install.py")["main"]
    if code:
        with pytest.raises(SystemExit, match="pip's messages are above"):
            install()
    else:
        install()
    assert f"torch=={version('torch')}" in constraints[0].split()


def test_a_host_with_an_old_torch_is_told_so_and_left_alone(monkeypatch):
    monkeypatch.setattr(subprocess, "call", lambda command: pytest.fail("pip was run"))
    old = SimpleNamespace(name="torch", version="2.9.1+cu128")
    monkeypatch.setattr("importlib.metadata.distributions", lambda: [old])
    with pytest.raises(SystemExit, match=r"needs torch 2\.11 or later, and ComfyUI has 2\.9\.1"):
        runpy.run_path(ROOT / "install.py")["main"]()


def test_a_clone_named_ssrt_does_not_hide_the_installed_package(tmp_path):
    (tmp_path / "ssrt").mkdir()
    (tmp_path / "ssrt/__init__.py").write_bytes((ROOT / "__init__.py").read_bytes())
    script = f"import sys; sys.path.append({str(ROOT / 'src')!r})"
    script += "; import ssrt.errors; print(ssrt.__file__, sys.path[0])"
    assert run(sys.executable, "-S", "-c", script, cwd=tmp_path).strip() == str(ROOT / "src/ssrt/__init__.py")
