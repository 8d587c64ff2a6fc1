# shellcheck shell=sh disable=SC3043
# The functions that Primus's runner gives its hooks, besides those that log. logging.sh reads this.

die() {
    LOG_ERROR "$@"
    exit 1
}
require_command() { command -v "$1" >/dev/null 2>&1 || die "the command $1 is missing${2:+; $2}"; }
require_file() { [ -f "$1" ] || die "${2:-the file $1 is missing}"; }
require_dir() { [ -d "$1" ] || die "${2:-the folder $1 is missing}"; }
ensure_dir() { mkdir -p -- "$1" || die "cannot make the folder $1"; }
cleanup_temp() { [ -z "${1-}" ] || rm -rf -- "$1" || LOG_WARN "cannot remove $1"; }
get_absolute_path() { realpath -m -- "$1" 2>/dev/null || readlink -f -- "$1"; }
get_script_dir() { dirname -- "$(get_absolute_path "$0")"; }

run_cmd() { eval "$*" || die "exit status $? from: $*"; }
run_cmd_capture() {
    local primusbuild_said
    primusbuild_said=$(eval "$*" 2>&1) || {
        set -- $? "$*"
        LOG_ERROR "exit status $1 from: $2: $primusbuild_said"
        return "$1"
    }
    printf '%s\n' "$primusbuild_said"
}

export_and_log() {
    export "$1=$2"
    LOG_DEBUG_RANK0 "exported $1"
}
primusbuild_is_name() { case $1 in '' | [0-9]* | *[!A-Za-z0-9_]*) return 1 ;; esac }
primusbuild_value() { primusbuild_is_name "$1" && eval "printf %s \"\${$1-}\""; }
set_default() { [ -n "$(primusbuild_value "$1")" ] || export "$1=$2"; }
load_env_file() {
    [ -f "$1" ] || {
        LOG_WARN "the file $1 is missing"
        return 1
    }
    local primusbuild_line primusbuild_text primusbuild_bom
    primusbuild_bom=$(printf '\357\273\277')
    while IFS= read -r primusbuild_line || [ -n "$primusbuild_line" ]; do
        primusbuild_line=$(trim "${primusbuild_line#"$primusbuild_bom"}")
        primusbuild_text=${primusbuild_line#*=}
        case $primusbuild_text in \"*\" | \'*\')
            primusbuild_text=${primusbuild_text#?}
            primusbuild_text=${primusbuild_text%?}
            ;;
        esac
        if contains "$primusbuild_line" = && primusbuild_is_name "${primusbuild_line%%=*}"; then
            export "${primusbuild_line%%=*}=$primusbuild_text"
        fi
    done <"$1"
}

print_section() { PRINT_INFO_RANK0 "== ${1-} =="; }
log_exported_vars() {
    LOG_INFO_RANK0 "== $1 =="
    while shift && [ $# -gt 0 ]; do LOG_INFO_RANK0 "    $1=$(primusbuild_value "$1")"; done
}
print_system_info() {
    LOG_INFO_RANK0 "Linux $(uname -r), $(get_cpu_count) CPUs, $(get_memory_gb) GB of memory"
}

contains() { case $1 in *"$2"*) ;; *) return 1 ;; esac }
trim() {
    set -- "$*"
    set -- "${1#"${1%%[![:space:]]*}"}"
    printf '%s\n' "${1%"${1##*[![:space:]]}"}"
}
join_by() {
    local primusbuild_between="$1"
    printf %s "${2-}"
    while shift && [ $# -gt 1 ]; do printf %s "$primusbuild_between$2"; done
}
parse_key_value() { contains "$1" = && printf '%s %s\n' "${1%%=*}" "${1#*=}"; }
is_flag() { [ "${1#-}" != "$1" ]; }

get_cpu_count() { nproc; }
get_memory_gb() { awk '$1 == "MemTotal:" { print int($2 / 1048576) }' /proc/meminfo; }
get_primus_version() { cat "${PRIMUS_PATH:-$(get_script_dir)/..}/VERSION" 2>/dev/null || echo unknown; }
is_container() { [ -f /.dockerenv ] || [ -f /run/.containerenv ] || grep -qs docker /proc/1/cgroup; }
is_slurm_job() { [ -n "${SLURM_JOB_ID-}${SLURM_JOBID-}" ]; }

register_cleanup_hook() {
    primusbuild_cleanup="${primusbuild_cleanup-}{ $1
} || LOG_WARN 'a cleanup command has failed'
"
}
run_cleanup_hooks() {
    set -- "${primusbuild_cleanup-}"
    unset primusbuild_cleanup
    eval "$1"
}
