# shellcheck shell=bash disable=SC2034
# What the commands of ./run share: the packages that they need, root, and the build.

build_packages=(g++ cmake ninja-build pkg-config libboost-dev libboost-filesystem-dev
  libboost-program-options-dev libfmt-dev nlohmann-json3-dev libelf-dev libdw-dev libhwloc-dev
  libpmix-dev libssl-dev)
unit_test_packages=(libgtest-dev libgmock-dev)
fuzz_packages=(clang libclang-rt-dev mold)
cluster_packages=(slurmd slurmctld slurm-client munge iproute2 hostname procps openmpi-bin
  libopenmpi-dev)
rig_packages=("${cluster_packages[@]}" mpich libmpich-dev libpmi2-0-dev python3
  dropbear-bin openssh-client)
cluster_test_packages=("${rig_packages[@]}" python3-pytest python3-pytest-timeout
  quantum-espresso hpcc lammps python3-mpi4py time strace numactl valgrind gdb make git file dpkg-dev
  gfortran man-db mandoc zsh fish bash-completion tcl lua5.3 lua-filesystem lua-posix lua-term)
lint_packages=(clang-format clang-tidy shellcheck flake8 python3-mypy git)

export LAB_CACHE=${LAB_CACHE:-/var/cache/instep-lab}
export PYTHONDONTWRITEBYTECODE=1

can_be_root() { ((EUID == 0)) || { command -v sudo >/dev/null && sudo -v; }; }

as_root() {
  if ((EUID == 0)); then
    env "$@"
  elif can_be_root; then
    sudo env LAB_CACHE="$LAB_CACHE" PYTHONDONTWRITEBYTECODE=1 "$@"
  else
    echo "run: this needs root or sudo: $*" >&2
    exit 1
  fi
}

missing_packages() {
  local package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      echo "$package"
  done
}

# Packages that are present are not upgraded, and a new daemon is neither started nor enabled:
# the lab runs private copies.
install_packages() {
  local missing package log
  mapfile -t missing < <(missing_packages "$@" | sort -u)
  ((${#missing[@]})) || return 0
  echo "Installing Debian's ${missing[*]}"
  local apt=(DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 NEEDRESTART_SUSPEND=1
    apt-get -qq -o DPkg::Lock::Timeout=300)
  # A source that is down matters only if it has one of these packages, and then the install fails.
  as_root "${apt[@]}" update || true
  log=$(as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" 2>&1) ||
    { echo "$log" >&2 && return 1; }
  [[ -d /run/systemd/system ]] || return 0
  for package in munge slurmd slurmctld slurmdbd; do
    [[ " ${missing[*]} " != *" $package "* ]] || as_root systemctl --quiet disable "$package"
  done
}

# Lmod and Environment Modules conflict, and either would change every user's shell. So both are
# only unpacked, in the lab's cache.
unpack_module_systems() {
  local package download
  for package in lmod environment-modules; do
    [[ ! -d $LAB_CACHE/$package/usr ]] || continue
    echo "Unpacking Debian's $package in $LAB_CACHE/$package"
    download=$(mktemp -d)
    (cd "$download" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package")
    as_root mkdir -p "$LAB_CACHE"
    as_root dpkg -x "$download"/*.deb "$LAB_CACHE/$package"
    rm -r "$download"
  done
}

install_conda_forge_libraries() {
  local micromamba
  if micromamba=$(command -v micromamba); then
    as_root tests/lab/mpis "$micromamba"
  else
    echo "There is no micromamba, so conda-forge's four MPI libraries are not installed."
  fi
}

# install_from_conda_forge NAME PACKAGE... installs them in $LAB_CACHE/NAME, if there is micromamba.
install_from_conda_forge() {
  local micromamba
  [[ ! -s $LAB_CACHE/$1/conda-meta/history ]] && micromamba=$(command -v micromamba) || return 0
  echo "Installing conda-forge's ${*:2} in $LAB_CACHE/$1"
  as_root "$micromamba" create -q -y -r "$LAB_CACHE/mamba" -p "$LAB_CACHE/$1" \
    --override-channels -c conda-forge "${@:2}" >/dev/null
}

install_test_tools() {
  install_from_conda_forge apptainer apptainer
  install_from_conda_forge py-spy py-spy
}

# configure DIRECTORY [CMAKE_OPTION...]. A directory that exists keeps its generator.
configure() {
  CMAKE_GENERATOR=Ninja cmake -S . -B "$1" --log-level=WARNING "${@:2}" >/dev/null
}

# build DIRECTORY [TARGET...]
build() {
  echo "Building in $1"
  cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"}
}

# The programs alone, optimized, in $product.
build_product() {
  product=$PWD/build-product
  configure "$product" -DBUILD_TESTING=OFF
  build "$product"
}
