# Completion for fish. The program says what fits; see tools/cli/complete.h.

function __carrel_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l answer ($words[1] completion -- $words[2..] "$current" 2>/dev/null)
    set -l path (string replace -r -- '^--[^=]*=' '' "$current")

    switch "$answer[1]"
        case files
            __fish_complete_path "$path"
        case dirs
            __fish_complete_directories "$path" ''
        case words
            string join \n -- $answer[2..]
    end
end

complete -c carrel -f -a '(__carrel_complete)'
