# shellcheck shell=sh
# Sourced before the R of a script is started, whose Rscript is $rscript. Makes
# that R read profile.R in the place of the user's profile.
#
# A .Renviron may name another profile, so the sure way is startup.R. But R
# reads that with source(), which takes 64 MB of address space. Where that is
# limited, and no such file is in the way, the profile is named here.

is_limited() {
  # shellcheck disable=SC3045 # every sh of Linux has these
  [ "$(ulimit -v && ulimit -d)" != "unlimited
unlimited" ]
}

may_name_profile() {
  case ${R_ENVIRON:-}:${R_ENVIRON_USER:-} in *"~"*) return 0 ;; esac
  # shellcheck disable=SC2154
  r_home=$("${rscript%script}" RHOME) || return 0
  grep -Eqs '^[^#]*R_(PROFILE|ENVIRON)_USER' "${R_ENVIRON:-}" \
    "${R_ENVIRON_USER:-}" .Renviron* ~/.Renviron* "$r_home"/etc/Renviron* \
    "$r_home"/etc/*/Renviron*
}

# A script with a watch of its own joins no profile: see follow.R.
case ${R_TESTS:-} in */rpapi/follow.R) R_TESTS=${PBDPAPI_FOLLOW_TESTS:-} ;; esac

if is_limited && ! may_name_profile; then
  export RPAPI_USER_PROFILE="${R_PROFILE_USER-(unset)}"
  export R_PROFILE_USER="$RPAPI_PACKAGE/rpapi/profile.R"
else
  export RPAPI_USER_TESTS="${R_TESTS-(unset)}"
  export R_TESTS="$RPAPI_PACKAGE/rpapi/startup.R"
fi
