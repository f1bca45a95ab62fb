#compdef gpuwhy
# gpuwhy itself says what may come next: see src/cli/completion.hpp.
local -a answer offers
answer=(${(f)"$(${(Q)~words[1]} complete-words "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
offers=(${${answer[2,-1]%$'\t'}/$'\t'/:})

if (($#offers)); then
  if [[ $offers[1] == *= ]]; then
    compadd -S '' -a offers
  else
    _describe gpuwhy offers
  fi
  return
fi
case $answer[1] in
  files) compset -P '--*='; _files ;;
  folders) compset -P '--*='; _files -/ ;;
  command*)
    local count=${answer[1]#command }
    shift $((CURRENT - count)) words
    CURRENT=$count
    _normal
    ;;
  *) return 1 ;;
esac
