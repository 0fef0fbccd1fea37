import pytest

from pqshake.common.errors import RunError
from pqshake.engine import namespaces
from pqshake.software import apparmor
from runs import ROOT, pqshake


def test_forbidden_namespaces_are_found_before_anything_is_built(tmp_path):
    # The limit is that of the test's own user namespace.
    forbid = 'echo 0 >/proc/sys/user/max_net_namespaces && exec "$@"'
    prefix = ["unshare", "--map-root-user", "sh", "-c", forbid, "sh"]
    done = pqshake("run", "loss", prefix=prefix, cwd=tmp_path, env={"PQSHAKE_CACHE": "cache"})
    assert done.returncode == 1
    assert "sudo sysctl user.max_net_namespaces=15000" in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def ubuntu(tmp_path, monkeypatch):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    monkeypatch.setattr(namespaces, "_SYSCTLS", tmp_path)
    monkeypatch.setattr(namespaces.os, "geteuid", lambda: 1000)
    monkeypatch.delenv("PQSHAKE_STACK", raising=False)


def test_ubuntus_remedy_names_its_own_setting_and_this_checkout(ubuntu):
    assert namespaces.remedy() == (
        f"Run it as root, with `sudo {ROOT}/pqshake ...`, or allow them until the next boot with"
        " `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
    )


def test_under_nix_the_remedy_names_the_built_command(ubuntu, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/pqshake").touch()
    monkeypatch.setenv("PQSHAKE_STACK", "stack.json")
    monkeypatch.setattr(namespaces, "resource", lambda name: tmp_path / "share/pqshake" / name)
    assert f"`sudo {tmp_path}/bin/pqshake ...`" in namespaces.remedy()


@pytest.fixture
def profiles(monkeypatch):
    def load(mode):
        apparmor._check.cache_clear()
        monkeypatch.setattr(apparmor, "label", lambda program: f"{program} ({mode})")

    yield load
    apparmor._check.cache_clear()


def test_a_confined_openvpn_is_refused_and_a_confined_tshark_is_warned_of(profiles, capsys):
    profiles("enforce")
    apparmor.check({"tshark"})
    assert "--Complain /etc/apparmor.d/tshark" in capsys.readouterr().err
    with pytest.raises(RunError, match="AppArmor confines openvpn"):
        apparmor.check({"openvpn"})
    profiles("complain")
    apparmor.check({"tshark", "openvpn"})
    assert capsys.readouterr().err == ""
