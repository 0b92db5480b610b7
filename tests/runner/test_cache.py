"""The dependency cache, with real npm and local packages."""

import io
import json
import os
import shutil
import stat
import struct
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testrun.runner import npmlocks, trees, zstd
from testrun.runner.cache import UncachableError
from tests.runner.harness import Runner, write
from tests.runner.recorder import Recorder

EVENTS = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
NOTE = 'echo "$npm_package_name $npm_lifecycle_event $FLAVOUR" >> $OUT/scripts'


def noting(*events):
    return dict.fromkeys(events, NOTE)


def tarball(folder, name, **package):
    files = {"package.json": json.dumps({"name": name, "version": "1.0.0", **package}), "index.js": "// as published\n"}
    with tarfile.open(folder / f"{name}.tgz", "w:gz") as archive:
        for path, content in files.items():
            info = tarfile.TarInfo(f"package/{path}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content.encode()))
    return {name: f"file:{name}.tgz"}


def lock(folder, **package):
    write(folder, {"package.json": json.dumps({"name": "root", **package})})
    command = ["npm", "install", "--package-lock-only", "--ignore-scripts", "--script-shell=true", "--no-audit"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def contents(folder):
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in folder.rglob("*")
    }


@pytest.fixture
def entries(operator: Recorder):
    """The recorder keeps what is PUT. This makes it grant each claim too."""

    class Granting(operator.RequestHandlerClass):
        def _answer(self, path, body):
            claims = self.command == "POST" and path.startswith("/cache/")
            return (200, b'{"granted": true}') if claims else super()._answer(path, body)

    operator.RequestHandlerClass = Granting
    return operator.artifacts


def install(runner: Runner, *, cache=True, task="true", **more):
    """All that an install leaves: the source's files, and the notes of its scripts."""
    write(runner.folder, {"scripts": ""})
    runner.env["npm_config_dangerously_allow_all_scripts"] = "true"  # npm 12 runs none of a dependency's by default
    runner.run("cleanup", source="configMap", framework="playwright", command="true", task=task, cache=cache, **more)
    return contents(runner.work / "source"), (runner.folder / "scripts").read_text().splitlines()


def test_workspaces_and_scripts_give_the_same_with_the_cache_as_without(runner: Runner, entries) -> None:
    patch = f"{NOTE}; echo $FLAVOUR >> node_modules/plain/index.js; echo $FLAVOUR > generated"
    built = tarball(
        runner.app, "built", scripts=noting("preinstall", "prepare") | {"install": f"{NOTE}; date -I >made"}
    )
    tarball(runner.app, "other", version="2.0.0")
    member = {"name": "member", "bin": {"late": "late.js", "early": "early.js", "plain": "early.js"}}
    member["scripts"] = noting("postinstall") | {"prepare": f"{NOTE}; echo $FLAVOUR > late.js"}
    member["dependencies"] = {"plain": "file:../../other.tgz"}
    write(runner.app, {"apps/member/package.json": json.dumps(member), "apps/member/early.js": ""})
    dependencies = built | tarball(runner.app, "plain", bin={"plain": "index.js"})
    own = noting(*EVENTS[1:]) | {"postinstall": patch}
    lock(runner.app, workspaces=["apps/*"], dependencies=dependencies, scripts=own)

    runner.env["FLAVOUR"] = "first-flavour"
    _, scripts = install(runner, task="echo by-a-test | tee node_modules/plain/index.js node_modules/extra")
    assert "Cache: saved" in runner.log

    runner.env["FLAVOUR"] = "second"
    restored = install(runner)
    assert "Cache: restored" in runner.log
    assert "npm ci" not in runner.log
    assert restored == install(runner, cache=False)
    assert "Cache" not in runner.log
    assert [line.replace("first-flavour", "second") for line in scripts] == restored[1]
    assert len(scripts) == 4 + len(own)
    assert "apps/member/node_modules/plain/index.js" in restored[0]


def test_a_damaged_entry_is_installed_and_replaced(runner: Runner, operator: Recorder, entries) -> None:
    lock(runner.app, dependencies=tarball(runner.app, "plain"))
    expected = install(runner)
    ((key, whole),) = entries.items()
    for damaged in (whole[:-9], whole[:40] + bytes([whole[40] ^ 1]) + whole[41:]):
        entries[key] = damaged
        assert install(runner) == expected
        assert "the entry cannot be read" in runner.log
        assert entries[key] == whole

    operator.fault = lambda *_: 0
    assert install(runner) == expected


def test_what_changes_the_install_changes_the_key(runner: Runner, entries) -> None:
    plain = tarball(runner.app, "plain")
    lock(runner.app, dependencies=plain, workspaces=["apps/*"])
    install(runner)
    write(runner.app, {".npmrc": "//registry.example/:_authToken=a-new-token\n", "a.spec.js": ""})
    install(runner)
    assert "Cache: restored" in runner.log

    install(runner, image="shop:2")
    runner.env["npm_config_bin_links"] = "false"
    install(runner)
    lock(runner.app, dependencies=plain | tarball(runner.app, "added"), workspaces=["apps/*"])
    assert "node_modules/added" in install(runner)[0]
    assert len(entries) == 4

    write(runner.app, {"apps/unlocked/package.json": '{"name": "unlocked", "version": "1.0.0"}'})
    install(runner, code=1)
    assert "Missing: unlocked" in runner.log


def test_an_optional_package_whose_script_fails_is_left_out_as_npm_would(runner: Runner, entries) -> None:
    lock(runner.app, optionalDependencies=tarball(runner.app, "native", scripts={"install": 'test -n "$BUILDS"'}))
    runner.env["BUILDS"] = "yes"
    assert "node_modules/native" in install(runner)[0]
    del runner.env["BUILDS"]
    assert "node_modules/native" not in install(runner)[0]
    assert "Cache: restored" in runner.log


def test_scripts_stay_off_where_the_project_turns_them_off(runner: Runner, entries) -> None:
    lock(runner.app, dependencies=tarball(runner.app, "built", scripts=noting("install")), scripts=noting("prepare"))
    write(runner.app, {".npmrc": "ignore-scripts=true\r\n"})
    assert install(runner)[1] == []
    assert entries


def test_nothing_is_saved_that_shows_a_secret(runner: Runner, entries) -> None:
    lock(runner.app, dependencies=tarball(runner.app, "hidden-value"))
    runner.env |= {"TOKEN": "hidden-value", "npm_config_omit_lockfile_registry_resolved": "false"}
    assert "node_modules/hidden-value" in install(runner, secret_variables=["TOKEN"])[0]
    assert not entries


def test_a_committed_node_modules_is_left_to_npm(runner: Runner, entries) -> None:
    lock(runner.app, dependencies=tarball(runner.app, "plain"))
    write(runner.app, {"node_modules/stale/index.js": ""})
    assert "node_modules/stale" not in install(runner)[0]
    assert "Cache: not used" in runner.log


@pytest.mark.parametrize(
    ("name", "version", "first_install", "fixed", "unfixed"),
    [
        ("pnpm", "pnpm@10", "--lockfile-only", "{integrity", "{commit"),
        ("yarn", "@yarnpkg/cli-dist@4", "--mode=update-lockfile", "ms@npm:", "ms@file:"),
    ],
)
def test_pnpm_and_yarn_download_nothing_again_and_run_every_script(
    runner: Runner, entries, name, version, first_install, fixed, unfixed
) -> None:
    def output(*command):
        return subprocess.check_output(command, cwd=runner.app, env=runner.env, text=True).splitlines()[-1]

    patch = "echo // $FLAVOUR >> node_modules/ms/index.js"
    package = {"name": "root", "dependencies": {"ms": "2.1.3"}, "scripts": {"postinstall": patch}}
    write(runner.app, {"package.json": json.dumps(package)})
    registry = output("npm", "config", "get", "registry")
    runner.env |= {"YARN_NPM_REGISTRY_SERVER": registry, "YARN_UNSAFE_HTTP_WHITELIST": "*"}
    program = output("npx", "--yes", f"--package={version}", "--call", f"command -v {name}")
    runner.env["PATH"] = f"{Path(program).parent}:{runner.env['PATH']}"
    output(name, "install", first_install)
    (lockfile,) = runner.app.glob("*lock*")

    runner.env["FLAVOUR"] = "first-flavour"
    install(runner)
    (entry,) = entries.values()
    trees.unpack(io.BytesIO(entry), runner.folder, ["store"])
    assert "first-flavour" not in str(contents(runner.folder / "store"))

    runner.env |= {"FLAVOUR": "second", "npm_config_offline": "true", "YARN_ENABLE_NETWORK": "false"}
    install(runner)
    assert "Cache: restored" in runner.log
    assert (runner.work / "source/node_modules/ms/index.js").read_text().endswith("}\n// second\n")

    lockfile.write_text(lockfile.read_text().replace(fixed, unfixed))
    runner.program(name, f"echo {version.rpartition('@')[2]}.0.0")
    install(runner)
    assert "not a download with a checksum" in runner.log


@pytest.mark.parametrize(
    "packages",
    [
        {"node_modules/a": {"resolved": "git+ssh://git@example.com/a.git#abc", "integrity": "sha512-x"}},
        {"node_modules/a": {"resolved": "https://example.com/latest.tgz"}},
        {"node_modules/a": {"resolved": "file:folder"}},
        {"../a/node_modules/b": {}},
        {"/node_modules/b": {}},
        {"node_modules/a": None},
        None,
    ],
)
def test_a_lockfile_that_does_not_fix_the_tree_is_not_cached(packages) -> None:
    with pytest.raises(UncachableError):
        npmlocks.layout({"lockfileVersion": 3, "packages": packages})


@given(st.sets(st.sampled_from([*EVENTS, "prepostinstall", "postprepublish", "build"])))
def test_npm_run_gives_the_scripts_of_npm_ci_or_the_cache_is_not_used(scripts) -> None:
    try:
        names = npmlocks.root_scripts({"scripts": noting(*scripts)}, {"npm-version": "11.0.0"})
    except UncachableError:
        assert scripts & {"prepostinstall", "postprepublish"}
    else:
        ran = [each for name in names for each in (f"pre{name}", name, f"post{name}") if each in scripts]
        assert ran == [event for event in EVENTS if event in scripts]


_NAMES = st.text("aé .\n", min_size=1, max_size=3).filter(lambda name: name not in (".", ".."))
_FILES = st.tuples(st.sampled_from([0o644, 0o755]), st.sampled_from([0, 1, zstd.BLOCK_BYTES + 1]))


def _grow(path, node):
    if isinstance(node, dict):
        path.mkdir()
        for name, child in node.items():
            _grow(path / name, child)
    elif isinstance(node, str):
        path.symlink_to(f"../{node}")
    else:
        path.write_bytes(os.urandom(node[1]))
        path.chmod(node[0])


@given(st.recursive(_FILES | _NAMES, lambda nodes: st.dictionaries(_NAMES, nodes, max_size=3), max_leaves=4))
def test_a_tree_comes_back_as_it_was(node) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        before, after, packed = Path(scratch, "before"), Path(scratch, "after"), io.BytesIO()
        _grow(before, {"root": {"top": node}})
        after.mkdir()
        trees.pack(before, ["root", "absent"], packed)
        trees.unpack(io.BytesIO(packed.getvalue()), after, ["root", "absent"])
        assert contents(after) == contents(before)


@pytest.mark.parametrize("name", ["beside", "../outside", "root/../beside", "root/..", "root/link", "root/link/file"])
@pytest.mark.parametrize("kind", [stat.S_IFREG, stat.S_IFDIR])
def test_unpacking_stays_in_its_folders(tmp_path: Path, name: str, kind: int) -> None:
    records = [(stat.S_IFDIR, "root", ""), (stat.S_IFLNK, "root/link", str(tmp_path)), (kind, name, ""), (0, "", "")]
    packed = io.BytesIO()
    with zstd.Writer(packed) as writer:
        for mode, path, content in records:
            writer.write(struct.pack("<HHQ", mode, len(path), len(content)) + (path + content).encode())
    (tmp_path / "base").mkdir()
    with pytest.raises((zstd.DamagedError, FileExistsError)):
        trees.unpack(io.BytesIO(packed.getvalue()), tmp_path / "base", ["root"])
    shutil.rmtree(tmp_path / "base/root")
    assert list(contents(tmp_path)) == ["base"]


def test_unpacking_stops_before_a_file_that_is_too_large(tmp_path: Path) -> None:
    with zstd.Writer(packed := io.BytesIO()) as writer:
        for mode, path, size in [(stat.S_IFDIR, b"root", 0), (stat.S_IFREG, b"root/large", 20 * 1024**3)]:
            writer.write(struct.pack("<HHQ", mode, len(path), size) + path)
    with pytest.raises(zstd.DamagedError, match="unpacks to more than"):
        trees.unpack(io.BytesIO(packed.getvalue()), tmp_path, ["root"])
    assert list(contents(tmp_path)) == ["root"]
