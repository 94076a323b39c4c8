"""Builds hillshade in a project of its own by each route, from a git URL and from a `meson dist` archive.

No library is on any search path. Git redirects xsimd's URL to a local repository of the installed headers."""

import configparser
import hashlib
import json
import os
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest

both_sources = pytest.mark.parametrize("source", ["git", "archive"])
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]


def commit_all(tools, directory, tag):
    for command in [["init", "-q"], ["add", "-A"], ["commit", "-qm", "Add the files"], ["tag", tag]]:
        tools.run(*GIT, *command, cwd=directory)


@pytest.fixture(scope="module")
def published(tools):
    wrap = configparser.ConfigParser()
    wrap.read(tools.root / "subprojects/xsimd.wrap")
    xsimd, repository = tools.directory / "xsimd", tools.directory / "tensor"
    headers = Path(tools.run("pkg-config", "--variable=includedir", "xsimd").strip()) / "xsimd"
    shutil.copytree(headers, xsimd / "include/xsimd")
    commit_all(tools, xsimd, wrap["wrap-git"]["revision"])

    for name in tools.run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=tools.root).splitlines():
        if (tools.root / name).exists():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tools.root / name, repository / name)
    commit_all(tools, repository, "release")
    tools.run("meson", "setup", tools.directory / "dist", repository)
    tools.run("meson", "dist", "-C", tools.directory / "dist", "--no-tests", "--formats", "gztar")
    (archive,) = tools.directory.glob("dist/meson-dist/*.tar.gz")

    # Links to the tools, so that neither build system finds the libraries in their prefix.
    links = tools.directory / "tools/bin"
    links.mkdir(parents=True)
    for name in ["meson", "ninja", "pkg-config", "git"]:
        (links / name).symlink_to(shutil.which(f"{name}.bin") or shutil.which(name))  # past conda-forge's wrapper
    environment = os.environ | {
        "PATH": f"{links}:/usr/local/bin:/usr/bin:/bin",
        "PKG_CONFIG_PATH": "",
        "PKG_CONFIG_LIBDIR": str(links),
        "CMAKE": "false",
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{xsimd.as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": wrap["wrap-git"]["url"],
    }
    return SimpleNamespace(url=repository.as_uri(), archive=archive, xsimd=xsimd / "include", environment=environment)


class UserProject:
    def __init__(self, tools, published, directory):
        self.tools, self.published, self.directory = tools, published, directory
        self.environment = dict(published.environment)
        shutil.copytree(tools.root / "test/integration/packaging/user", directory)
        for name in ["hillshade.cpp", "options.hpp", "picture.hpp"]:
            shutil.copy(tools.root / "examples" / name, directory)

    def run(self, *command):
        return self.tools.run(*command, cwd=self.directory, env=self.environment)

    def cmake(self, *arguments):
        return self.run(shutil.which("cmake"), *arguments)

    def download(self, source):
        if source == "git":
            self.run("git", "clone", "-q", self.published.url, "tensor-git")
        else:
            with tarfile.open(self.published.archive) as archive:
                archive.extractall(self.directory, filter="data")
        return next(self.directory.glob("tensor-*"))

    def install(self, source, tool):
        """Returns the prefix. The sources are gone by then."""
        sources, prefix = self.download(source), self.directory / "prefix"
        if tool == "meson":
            self.run("meson", "setup", sources / "b", sources, "--prefix", prefix)
            self.run("meson", "install", "-C", sources / "b")
        else:
            self.cmake("-S", sources, "-B", sources / "b", "-GNinja", "-DCMAKE_FIND_USE_INSTALL_PREFIX=OFF", *ISOLATED)
            self.cmake("--install", sources / "b", "--prefix", prefix)
        shutil.rmtree(sources)
        return prefix

    def build_with_cmake(self, *settings):
        self.cmake("-B", "b", "-GNinja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *ISOLATED, *settings)
        self.build_and_run()

    def build_with_meson(self):
        self.run("meson", "setup", "b", "-Dwarning_level=0")
        self.build_and_run()

    def build_and_run(self):
        (unit,) = json.loads((self.directory / "b/compile_commands.json").read_text())
        flags = unit["command"].split()
        assert not [flag for flag in flags if flag.startswith(("-march", "-O", "-W")) and flag != "-Winvalid-pch"]
        assert "-fopenmp" in flags
        assert all(str(self.directory) in flag or flag[2] != "/" for flag in flags if flag.startswith("-I"))
        self.run("ninja", "-C", "b")
        self.run_hillshade("b/hillshade")

    def run_hillshade(self, program):
        assert "shaded 2048 x 2048 cells" in self.run(self.directory / program)


ISOLATED = [f"-DCMAKE_IGNORE_PREFIX_PATH={Path(shutil.which('cmake')).parent.parent}"]


@pytest.fixture
def user(tools, published, tmp_path):
    return UserProject(tools, published, tmp_path / "user")


@both_sources
def test_meson_subproject(user, published, source):
    wraps = {
        "git": f"[wrap-git]\nurl = {published.url}\nrevision = release\n",
        "archive": f"[wrap-file]\ndirectory = {published.archive.name.removesuffix('.tar.gz')}\n"
        f"source_url = {published.archive.as_uri()}\nsource_filename = {published.archive.name}\n"
        f"source_hash = {hashlib.sha256(published.archive.read_bytes()).hexdigest()}\n",
    }
    (user.directory / "subprojects").mkdir()
    (user.directory / "subprojects/tensor.wrap").write_text(wraps[source])
    user.build_with_meson()
    assert not list(user.directory.glob("subprojects/eigen*/")) + list(user.directory.glob("subprojects/[Cc]atch2*/"))


@both_sources
def test_pkg_config(user, source):
    user.environment["PKG_CONFIG_PATH"] = str(user.install(source, "meson") / "share/pkgconfig")
    user.build_with_meson()


@both_sources
@pytest.mark.parametrize("installer", ["meson", "cmake"])
def test_find_package(user, source, installer):
    moved = user.install(source, installer).rename(user.directory / "moved")
    user.build_with_cmake(f"-DCMAKE_PREFIX_PATH={moved}")


@both_sources
def test_fetch_content(user, published, source):
    source_arguments = (
        f"GIT_REPOSITORY;{published.url};GIT_TAG;release" if source == "git" else f"URL;{published.archive}"
    )
    user.build_with_cmake(f"-DSOURCE={source_arguments}")


@both_sources
def test_include_path(user, published, source):
    user.run("c++", "-std=c++20", f"-I{user.download(source)}/include", f"-I{published.xsimd}", "hillshade.cpp")
    user.run_hillshade("a.out")


@pytest.mark.parametrize("route", ["pkg-config", "cmake"])
def test_eigen_is_passed_on(user, tools, route):
    eigen_prefix = Path(tools.run("pkg-config", "--variable=prefix", "eigen3").strip())
    eigen_package = user.directory / "eigen-package"
    eigen_package.mkdir()
    shutil.copy(Path(tools.run("pkg-config", "--variable=pcfiledir", "eigen3").strip()) / "eigen3.pc", eigen_package)
    user.environment["PKG_CONFIG_PATH"] = str(eigen_package)
    prefix = user.install("git", "meson")
    (user.directory / "hillshade.cpp").write_text("#include <tensor/interop/eigen.hpp>\nint main() {}\n")
    if route == "cmake":
        user.cmake("-B", "b", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix};{eigen_prefix}")
    else:
        user.environment["PKG_CONFIG_PATH"] += f":{prefix}/share/pkgconfig"
        user.run("meson", "setup", "b")
    user.run("ninja", "-C", "b")
