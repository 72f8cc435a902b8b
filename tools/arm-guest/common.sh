# shellcheck shell=bash
# Shared by the scripts of the emulated ARM machine.

# shellcheck source=tools/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib/common.sh"

rig=$project/tools/arm-guest
# Named after its recipe, so that a changed recipe is built afresh.
guest=$PBDPAPI_TOOLS_CACHE/arm-guest-$(cat "$rig/build" /etc/os-release | cksum | cut -d ' ' -f 1)

# Prints the command that compiles for the guest, against the guest's libraries.
guest_compiler() {
  local root=$guest/root
  local libraries=$root/usr/lib/aarch64-linux-gnu
  printf '%q ' aarch64-linux-gnu-gcc "--sysroot=$root" -isystem "$root/usr/include" \
    -B "$libraries" "-L$libraries" "-L$root/usr/lib/R/lib" \
    "-Wl,-rpath-link,$libraries"
}

# install_for_guest LIBRARY: installs pbdPAPI with the host's R, which is the
# same Debian release as the guest's. Needs $scratch.
# shellcheck disable=SC2154
install_for_guest() {
  {
    echo "CC = $(guest_compiler)"
    echo "CFLAGS = -O2 -Wall -Wextra -Werror"
  } >"$scratch/guest.mk"
  # The host's pkg-config files describe the host's libraries.
  R_MAKEVARS_USER=$scratch/guest.mk PKG_CONFIG_LIBDIR=/nonexistent \
    PKG_CONFIG_PATH='' PAPI_DIR='' install_package "$1" --no-test-load --no-docs
}
