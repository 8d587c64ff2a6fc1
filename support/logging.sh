# shellcheck shell=sh disable=SC3028
# What a *.sh hook has without sourcing anything. Both bash and a plain sh read this.

# usage: primusbuild_log LEVEL WEIGHT MESSAGE...
primusbuild_log() {
    case ${PRIMUS_LOG_LEVEL:-INFO} in
    [Dd]*) ;;
    [Ww]*) [ "$2" -ge 2 ] || return 0 ;;
    [Ee]*) [ "$2" -ge 3 ] || return 0 ;;
    *) [ "$2" -ge 1 ] || return 0 ;;
    esac
    primusbuild_level=$1
    shift 2
    printf '[%s node %s] [%s] %s\n' "${HOSTNAME-}" "${NODE_RANK:-0}" "$primusbuild_level" "$*" >&2
}

# Other nodes mark the line, and it is shown there only if the hook fails.
primusbuild_on_rank0() {
    if [ "${NODE_RANK:-0}" = 0 ]; then
        "$@"
    else
        "$@" 2>&1 | while IFS= read -r line; do printf '\037%s\n' "$line"; done >&2
    fi
}

LOG_DEBUG() { primusbuild_log DEBUG 0 "$@"; }
LOG_INFO() { primusbuild_log INFO 1 "$@"; }
LOG_SUCCESS() { primusbuild_log SUCCESS 1 "$@"; }
LOG_WARN() { primusbuild_log WARN 2 "$@"; }
LOG_ERROR() { primusbuild_log ERROR 3 "$@"; }
LOG_DEBUG_RANK0() { primusbuild_on_rank0 LOG_DEBUG "$@"; }
LOG_INFO_RANK0() { primusbuild_on_rank0 LOG_INFO "$@"; }
LOG_SUCCESS_RANK0() { primusbuild_on_rank0 LOG_SUCCESS "$@"; }
LOG_WARN_RANK0() { primusbuild_on_rank0 LOG_WARN "$@"; }
LOG_ERROR_RANK0() { primusbuild_on_rank0 LOG_ERROR "$@"; }

if [ -n "${BASH_VERSION-}" ]; then
    # shellcheck disable=SC3045
    export -f primusbuild_log primusbuild_on_rank0 LOG_DEBUG LOG_INFO LOG_SUCCESS LOG_WARN LOG_ERROR \
        LOG_DEBUG_RANK0 LOG_INFO_RANK0 LOG_SUCCESS_RANK0 LOG_WARN_RANK0 LOG_ERROR_RANK0
    # Lmod defines `module` through a BASH_ENV of its own.
    BASH_ENV=${PRIMUSBUILD_BASH_ENV-}
    # shellcheck source=/dev/null
    [ ! -r "$BASH_ENV" ] || . "$BASH_ENV"
fi

# The runner reads this, to warn of an `export` that was meant for the job.
trap '{ command -p cat /proc/self/environ >"$PRIMUSBUILD_EXPORTS"; } 2>/dev/null || :' EXIT
