# shellcheck shell=sh disable=SC2030,SC2031,SC2254
# What BuildKit does around a command, for the recipes that `primusbuild import` writes. Each
# function that a recipe calls is copied into its vars. They serve GNU's programs and BusyBox's. A
# function calls only itself and those after it, and a blank line ends it.

docker_copy_all() ( # UNPACKED TO [OWNER [MODE [LINK]]]
  while IFS= read -r path && IFS= read -r name; do
    docker_copy "$1$path" "$name" "$2" "$3" "$4" "$5" || exit
  done <"$1/.matches"
)

docker_copy() ( # FROM NAME TO [OWNER [MODE [LINK]]]
  from=$1 to=${3%/} pb_link=$6
  if [ -n "$4" ]; then
    setid=$(find "$from" -type f \( -perm -4000 -o -perm -2000 \) \
      -exec stat -c '%a %n' {} +) && chown -hR "$4" "$from" || exit
    printf '%s\n' "$setid" | while read -r mode path; do
      [ -z "$mode" ] || chmod "$mode" "$path" || exit
    done || exit
  fi
  [ -z "$5" ] || (umask 0; chmod -R -- "$5" "$from") || exit
  if [ -d "$from" ] || [ "$to" != "$3" ]; then
    docker_folder "$to" "$4" "$5" || exit
    [ ! -d "$from" ] || { docker_merge "$from" "$to"; exit; }
    to=$to/$2
  elif [ -z "$pb_link" ] && [ -d "$to" ]; then
    to=$to/$2
  elif [ -z "$pb_link" ] && [ -L "$to" ]; then
    to=$(readlink -f "$to") || exit
  fi
  docker_folder "${to%/*}" "$4" "$5" && rm -f${pb_link:+r} "$to" && cp -a "$from" "$to"
)

docker_merge() ( # FROM TO: the contents of one folder into another
  from=$1 to=$2
  if [ -z "$(ls -A "$to/")" ]; then
    docker_keeping "$to/" cp -a "$from/." "$to/"
    exit
  fi
  set --
  for path in "$from"/* "$from"/.[!.]* "$from"/..?*; do
    [ -e "$path" ] || [ -L "$path" ] || continue
    old=$to/${path##*/}
    if [ ! -L "$path" ] && [ -d "$path" ] && [ ! -L "$old" ] && [ -d "$old" ]; then
      docker_merge "$path" "$old" && chown "$(stat -c %u:%g "$path")" "$old" &&
        chmod "00$(stat -c %a "$path")" "$old" || exit
      continue
    fi
    if [ -e "$old" ] || [ -L "$old" ]; then
      if [ -z "$pb_link" ] && [ ! -L "$path" ] && [ -d "$path" ]; then
        echo "cannot copy a folder onto $old" >&2
        exit 1
      fi
      rm -f${pb_link:+r} "$old" || exit
    fi
    set -- "$@" "$path"
  done
  [ $# = 0 ] || cp -a "$@" "$to/"
)

docker_keeping() ( # FOLDER COMMAND...: the folder keeps its owner and mode
  folder=$1 owner=$(stat -c %u:%g "$1") mode=$(stat -c %a "$1")
  shift
  "$@" && chown "$owner" "$folder" && chmod "00$mode" "$folder"
)

docker_mount() ( # TARGET SPARE [FROM]: a copy stands in for the mount
  target=$1 old=${1%/*}
  [ ! -L "$1" ] || target=$(readlink -f "$1")
  while [ ! -d "$old/" ]; do old=${old%/*}; done
  mkdir "$2" && printf '%s\n' "$target" "$old" >"$2/places" || exit
  [ ! -e "$target" ] || mv "$target" "$2/hidden" || exit
  mkdir -p "${target%/*}/" || exit
  if [ -e "$3" ]; then cp -a "$3" "$target"; else mkdir "$target"; fi
)

docker_unmount() ( # SPARE [KEEP_AT]
  { IFS= read -r target && IFS= read -r old; } <"$1/places" || exit
  [ -z "$2" ] || { rm -rf "$2" && mv "$target" "$2"; } || exit
  rm -rf "$target" || exit
  if [ -e "$1/hidden" ]; then mv "$1/hidden" "$target"; exit; fi
  while target=${target%/*}; [ "$target" != "$old" ]; do
    rmdir "$target" 2>/dev/null || break
  done
)

docker_folder() ( # FOLDER [OWNER [MODE]]: only those that are new get these
  [ -n "$1" ] || exit 0
  if [ -n "$pb_link" ]; then # COPY --link makes each part of the way a plain folder.
    docker_folder "${1%/*}" "$2" || exit
    if [ -L "$1" ] || [ ! -d "$1" ]; then rm -f "$1" && mkdir "$1" || exit; fi
    chown "${2:-0:0}" "$1" && chmod 00755 "$1"
  elif [ ! -d "$1" ]; then
    docker_folder "${1%/*}" "$2" "$3" && mkdir "$1" || exit
    [ -z "$2" ] || chown "$2" "$1" || exit
    case $3 in [0-7]*) chmod "$(printf %o $((0$3 & 0755)))" "$1" ;; esac
  fi
)

docker_pack() ( # ARCHIVE ROOT PATTERN: with the path and the name of each match
  archive=$1 root=$2
  mkdir -p "$root/" && docker_match "$root" "$3" >/.matches || exit
  set --
  sed -n 's|$|/|p;n' /.matches | LC_ALL=C sort | {
    last=.
    while IFS= read -r path; do # A match may be another, or lie in one.
      case $path in "$last"*) ;; *) last=$path; set -- "$@" ".${path%/}" ;; esac
    done
    tar -cf "$archive" -C / .matches "$@" && rm /.matches
  }
)

docker_match() ( # PATH PATTERN [MAY_BE_ABSENT]
  part=${2%%/*} rest=${2#"${2%%/*}"}
  case $part in
  '')
    if [ -e "$1" ]; then
      path=$(readlink -f "$1")
      case $path/ in "$root"/*) printf '%s\n' "$path" "${1##*/}"; exit ;; esac
    fi
    [ -n "$3" ] && [ ! -e "$1" ] && [ ! -L "$1" ] && exit
    echo "the stage has no ${1#"$root"}" >&2
    exit 1 ;;
  *[*?[]*)
    for path in "$1"/* "$1"/.[!.]* "$1"/..?*; do
      case ${path##*/} in $part) docker_match "$path" "${rest#/}" 1 || exit ;; esac
    done ;;
  *) docker_match "$1/$part" "${rest#/}" "$3" ;;
  esac
)

docker_unpack() ( # ARCHIVE FOLDER
  mkdir "$2" && tar -xpf "$1" --numeric-owner -C "$2"
)

docker_user() { # USER[:GROUP] COMMAND [KEEP_HOME]
  pb_user=${1%%:*} pb_group=${1#"${1%%:*}"} pb_groups=clear pb_known=
  while IFS=: read -r pb_name _ pb_uid pb_gid _ pb_home _; do
    case $pb_user in "$pb_name" | "$pb_uid") pb_known=1; break ;; esac
  done </etc/passwd
  [ -n "$pb_known" ] || pb_gid=0 pb_home=/
  [ -n "$3" ] || export HOME="$pb_home"
  [ -z "$pb_known" ] || [ -n "$pb_group" ] || pb_groups=init
  pb_group=${pb_group#:}
  case $(setpriv --help 2>&1) in *--reuid*)
    exec setpriv --reuid "$pb_user" --regid "${pb_group:-$pb_gid}" \
      --$pb_groups-groups /bin/sh -c "$2"
  esac
  [ $pb_groups = clear ] || exec su -m -s /bin/sh "$pb_name" -c "$2"
  echo "to run as $1, the image needs setpriv of util-linux" >&2
  exit 1
}
