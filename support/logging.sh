# shellcheck shell=sh disable=SC3028,SC3043
# What a *.sh hook has without sourcing anything. Both bash and a plain sh read this.

# bash exports the functions that it reads from here on, for the scripts that a hook starts.
[ -z "${BASH_VERSION-}" ] || set -a

# usage: primusbuild_shows WEIGHT
primusbuild_shows() {
    case ${PRIMUS_LOG_LEVEL:-INFO} in
    [Dd]*) ;;
    [Ww]*) [ "$1" -ge 2 ] ;;
    [Ee]*) [ "$1" -ge 3 ] ;;
    *) [ "$1" -ge 1 ] ;;
    esac
}

# usage: primusbuild_log LEVEL WEIGHT MESSAGE...
primusbuild_log() {
    primusbuild_shows "$2" || return 0
    local primusbuild_level="$1"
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

PRINT_DEBUG() { ! primusbuild_shows 0 || printf '%s\n' "$*"; }
PRINT_INFO() { ! primusbuild_shows 1 || printf '%s\n' "$*"; }
PRINT_SUCCESS() { PRINT_INFO "$@"; }
PRINT_WARN() { ! primusbuild_shows 2 || printf '%s\n' "$*" >&2; }
PRINT_ERROR() { printf '%s\n' "$*" >&2; }
PRINT_DEBUG_RANK0() { primusbuild_on_rank0 PRINT_DEBUG "$@"; }
PRINT_INFO_RANK0() { primusbuild_on_rank0 PRINT_INFO "$@"; }
PRINT_SUCCESS_RANK0() { primusbuild_on_rank0 PRINT_SUCCESS "$@"; }
PRINT_WARN_RANK0() { primusbuild_on_rank0 PRINT_WARN "$@"; }
PRINT_ERROR_RANK0() { primusbuild_on_rank0 PRINT_ERROR "$@"; }

# shellcheck source=support/helpers.sh
. "${PRIMUSBUILD_PRELUDE%/*}/helpers.sh"

if [ -n "${BASH_VERSION-}" ]; then
    # The runner reads the file, to warn of a command that the hook has gone on without.
    command_not_found_handle() {
        # shellcheck disable=SC3054
        set -- "$1 (${BASH_SOURCE[1]-$0}:${BASH_LINENO[0]-})"
        { printf '%s\n' "$1" >>"$PRIMUSBUILD_UNKNOWN"; } 2>/dev/null || :
        printf '%s: command not found\n' "$1" >&2
        return 127
    }
    set +a
    # Lmod defines `module` through a BASH_ENV of its own.
    BASH_ENV=${PRIMUSBUILD_BASH_ENV-}
    # shellcheck source=/dev/null
    [ ! -r "$BASH_ENV" ] || . "$BASH_ENV"
fi

# The runner reads the file, to warn of an `export` that was meant for the job.
trap 'run_cleanup_hooks
    { command -p cat /proc/self/environ >"$PRIMUSBUILD_EXPORTS"; } 2>/dev/null || :' EXIT
