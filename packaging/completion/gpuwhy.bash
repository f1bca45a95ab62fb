# Completion for bash. gpuwhy itself says what may come next: see src/cli/completion.hpp.
_gpuwhy() {
  # bash breaks a word at each "=" and ":", and replaces only the last piece.
  local piece line=${COMP_LINE:0:COMP_POINT} words=() starts=() index
  for ((index = 0; index <= COMP_CWORD; ++index)); do
    piece=${COMP_WORDS[index]}
    if ((index == 0)) || [[ $line == [[:space:]]* ]]; then
      words+=("") starts+=("$index")
      line=${line#"${line%%[![:space:]]*}"}
    fi
    piece=${line:0:${#piece}}
    words[-1]+=$piece
    line=${line:${#piece}}
  done
  local typed=$2 kept=${words[-1]%"$2"}

  local kind count word
  COMPREPLY=()
  {
    read -r kind count
    if [[ $kind == command ]] && ((count > 1)); then
      if declare -F _command_offset >/dev/null; then
        _command_offset "${starts[-count]}"
      else
        compopt -o default
      fi
      return
    fi
    while IFS=$'\t' read -r word _; do COMPREPLY+=("${word#"$kept"}"); done
  } < <("${1/#\~/$HOME}" complete-words "${words[@]:1}" 2>/dev/null)

  [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    command)
      # A subcommand is likelier than any of the thousands of programs.
      ((${#COMPREPLY[@]})) && return
      compopt -o filenames
      mapfile -t COMPREPLY < <(compgen -c -- "$typed")
      ;;
  esac
}
complete -F _gpuwhy gpuwhy
