"""Install what the Makefile needs: python install_tools.py venv | system | conda"""

import asyncio
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

TOOLS = Path(__file__).parents[1] / ".tools"

# A program, and the Debian and Homebrew packages that hold it.
SYSTEM = {
    "nats-server": ("nats-server", "nats-server"),
    "mosquitto": ("mosquitto", "mosquitto"),
    "redis-server": ("redis-server", "redis"),
    "rabbitmq-server": ("rabbitmq-server", "rabbitmq"),
    "initdb": ("postgresql", "postgresql@17"),
    "mariadbd": ("mariadb-server", "mariadb"),
    "prometheus": ("prometheus", "prometheus"),
    "sshd": ("openssh-server", "openssh"),
    "chromium": ("chromium", "chromium"),
    "faketime": ("faketime", "libfaketime"),
    "git": ("git", "git"),
    "curl": ("curl", "curl"),
}
if sys.platform == "linux":
    SYSTEM |= {"nft": ("nftables", ""), "ip": ("iproute2", "")}
# From conda-forge: each environment's packages, and the names that its programs get in .tools/bin.
CONDA = {
    "main": (
        [
            "etcd=3.4",
            "kubernetes-server=1.34.3",
            "kubernetes-client=1.34.3",
            "kubernetes-helm=3.19",
            "actionlint",
        ],
        {name: name for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm", "actionlint")},
    ),
    "minio": (["minio-server=2025.01.20.14.49.07"], {"minio": "minio"}),
    "node": (["nodejs=22"], {}),
    "helm4": (["kubernetes-helm=4.2"], {"helm4": "helm"}),
}
AZURITE = "azurite@3.35.0"


def apt_install(packages: list[str]) -> None:
    root = [] if os.geteuid() == 0 else ["sudo"]
    apt = [*root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=600"]
    print(f"installing with apt-get: {' '.join(packages)}", flush=True)
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "-y", "--no-install-recommends", *packages], check=True, stdout=subprocess.DEVNULL)


def venv() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Tocsin needs Python 3.11 or later: name one, as in make demo PYTHON=python3.12")
    # Debian and Ubuntu ship this part of Python separately.
    if importlib.util.find_spec("ensurepip") is None and shutil.which("apt-get"):
        apt_install([f"python3.{sys.version_info.minor}-venv"])


def system() -> None:
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
    missing = [name for name in SYSTEM if not shutil.which(name, path=path)]
    if not missing:
        return
    if shutil.which("apt-get"):
        apt_install([SYSTEM[name][0] for name in missing])
    elif shutil.which("brew"):
        subprocess.run(["brew", "install", *(SYSTEM[name][1] for name in missing)], check=True)
    else:
        sys.exit(f"install these with your package manager, and run this again: {', '.join(missing)}")


def conda() -> None:
    import rattler

    async def create(prefix: Path, packages: list[str]) -> None:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)

    (TOOLS / "bin").mkdir(parents=True, exist_ok=True)
    for name, (packages, programs) in CONDA.items():
        print(f"installing from conda-forge: {' '.join(packages)}", flush=True)
        asyncio.run(create(TOOLS / name, packages))
        for alias, program in programs.items():
            link = TOOLS / "bin" / alias
            link.unlink(missing_ok=True)
            link.symlink_to(Path("..", name, "bin", program))
    install_azurite()


def install_azurite() -> None:
    """Microsoft publishes it on npm only. It runs on the Node.js from conda-forge."""
    print(f"installing from npm: {AZURITE}", flush=True)
    node = TOOLS / "node/bin"
    flags = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix", str(TOOLS / "npm")]
    env = os.environ | {"PATH": os.pathsep.join([str(node), os.environ["PATH"]])}
    subprocess.run([str(node / "npm"), "install", *flags, AZURITE], check=True, env=env)
    link = TOOLS / "bin/azurite-queue"
    link.unlink(missing_ok=True)
    link.symlink_to("../npm/node_modules/.bin/azurite-queue")


if __name__ == "__main__":
    {"venv": venv, "system": system, "conda": conda}[sys.argv[1]]()
