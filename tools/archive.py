"""Builds the relocatable archive: what `cmake --install` installs, with the libraries and their licences.

`python3 -m tools.archive BUILD` writes it into the folder BUILD, and prints its path.
"""

import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The system's own. glibc loads its modules for names and encodings by itself, and a step's plug-in needs a
# C++ library as new as the system's compiler.
SYSTEM_PACKAGES = {"libc6", "libgcc-s1", "libstdc++6"}
# Headers whose code is compiled into the program.
HEADERS = ["CLI/CLI.hpp", "boost/variant.hpp", "rapidjson/document.h", "utf8cpp/utf8.h"]
# base/bundle.cpp sets these variables to these folders of plug-ins.
VARIABLES = {"MARIADB_PLUGIN_DIR": "mariadb", "OPENSSL_MODULES": "openssl", "SASL_PATH": "sasl"}
ZONES = Path("/usr/share/zoneinfo")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, env={"PATH": "/usr/bin:/bin", "LC_ALL": "C"}).strip()


def packages_of(files: list[Path]) -> dict[Path, str]:
    """dpkg knows some of the files in /usr/lib by their older paths in /lib."""
    real = {file: str(file.resolve()).removeprefix("/usr") for file in files}
    lines = output("dpkg-query", "--search", *(f"*{path}" for path in real.values())).splitlines()
    owners = {line.split(": ")[1].removeprefix("/usr"): line.split(":")[0] for line in lines}
    return {file: owners[path] for file, path in real.items()}


def libraries_of(files: list[Path]) -> list[Path]:
    listing = output("ldd", *files)
    if missing := re.findall(r"(\S+) => not found", listing):
        sys.exit(f"These libraries are not installed: {', '.join(missing)}")
    return sorted({Path(path) for path in re.findall(r"=> (/\S+)", listing)})


def plugins() -> dict[str, list[Path]]:
    """What the libraries load as they run, by folder."""
    mariadb = Path(output("pkg-config", "--variable=libdir", "libmariadb")) / "libmariadb3/plugin"
    openssl = Path(output("pkg-config", "--variable=modulesdir", "libcrypto"))
    # librdkafka has our SASL mechanisms built in, yet would load all of the system's modules.
    return {"mariadb": sorted(mariadb.glob("*.so")), "openssl": [openssl / "legacy.so"], "sasl": []}


def add_libraries(top: Path) -> dict[Path, str]:
    """Returns the package of each file that it has copied."""
    program, folder, loaded = top / "bin/tailrace", top / "lib/tailrace", plugins()
    modules = [file for files in loaded.values() for file in files]
    needed = packages_of(libraries_of([program, *modules]))
    libraries = {file: package for file, package in needed.items() if package not in SYSTEM_PACKAGES}
    for name, files in loaded.items():
        (folder / "plugins" / name).mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, folder / "plugins" / name / file.name)
    (folder / "plugins/variables").write_text("".join(f"{name} {to}\n" for name, to in VARIABLES.items()))
    for file in libraries:
        shutil.copyfile(file, folder / file.name)
    # Unlike a RUNPATH, an RPATH also serves the libraries' own needs, so they stay as Debian has built them.
    # Unlike LD_LIBRARY_PATH, it does not reach the programs that a job starts.
    output("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib/tailrace", program)
    return libraries | packages_of(modules)


def add_zones(top: Path) -> dict[Path, str]:
    unwanted = shutil.ignore_patterns("localtime", "posix", "right")
    shutil.copytree(ZONES, top / "share/tailrace/zoneinfo", ignore=unwanted)
    return {ZONES: "tzdata"}


def add_licences(top: Path, packages: dict[Path, str]) -> None:
    folder = top / "share/doc/tailrace/licenses"
    # Debian's copyright files refer to these texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    rows = ["file\tpackage\tversion\tsource package\tsource version"]
    fields = r"${Package}\t${Version}\t${source:Package}\t${source:Version}\n"
    names = sorted(set(packages.values()))
    listed = output("dpkg-query", "--show", f"--showformat={fields}", *names).splitlines()
    described = {line.split("\t")[0]: line for line in listed}
    rows += sorted(f"{file.name}\t{described[package]}" for file, package in packages.items())
    (folder / "packages.tsv").write_text("\n".join(rows) + "\n")
    for name in names:
        shutil.copyfile(f"/usr/share/doc/{name}/copyright", folder / f"{name}.txt")
    add_console_licences(folder)


def add_console_licences(folder: Path) -> None:
    console = ROOT / "console"
    if not (console / "dist").exists():
        return
    for path, package in json.loads((console / "package-lock.json").read_text())["packages"].items():
        if path and not package.get("dev"):
            shutil.copyfile(console / path / "LICENSE", folder / f"npm-{Path(path).name}.txt")


def build_archive(build: Path, into: Path) -> Path:
    version = output(build.resolve() / "tailrace", "--version").split()[-1]
    name = f"tailrace-{version}-linux-{platform.machine()}"
    archive = into.resolve() / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory(prefix="tailrace-archive-") as folder:
        top = Path(folder) / name
        install = ["cmake", "--install", str(build), "--prefix", str(top), "--strip"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        shutil.copy(ROOT / "packaging/install-service", top)
        headers = packages_of([Path("/usr/include") / header for header in HEADERS])
        add_licences(top, add_libraries(top) | add_zones(top) | headers)
        neutral = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=u+w,go-w,a+rX"]
        output("tar", "--create", "--gzip", f"--file={archive}", *neutral, f"--directory={folder}", name)
    return archive


if __name__ == "__main__":
    print(build_archive(Path(sys.argv[1]), Path(sys.argv[1])))
