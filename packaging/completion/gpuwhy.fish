# gpuwhy itself says what may come next: see src/cli/completion.hpp.
function __gpuwhy_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l answer ($words[1] complete-words $words[2..] "$typed" 2>/dev/null)
    if set -q answer[2]
        printf '%s\n' $answer[2..]
        return
    end
    set -l flag (string match -r -- '^--[^=]*=' "$typed")
    set -l path (string replace -r -- '^--[^=]*=' '' "$typed")
    switch "$answer[1]"
        case files
            printf "$flag%s\n" (__fish_complete_path $path)
        case folders
            printf "$flag%s\n" (__fish_complete_directories $path)
        case 'command *'
            set -l first (string replace 'command ' - $answer[1])
            set -l line (string escape -- $words) "$typed"
            complete -C (string join -- ' ' $line[$first..-1])
    end
end
complete -c gpuwhy -f -a '(__gpuwhy_complete)'
