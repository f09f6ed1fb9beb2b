# Completion for bash. The program says what fits; see tools/cli/complete.h.

_carrel() {
	local line=${COMP_LINE:0:COMP_POINT} words answer typed=$2

	# COMP_WORDS is split at every `=`, so the words are taken from the line.
	# shellcheck disable=SC2162 # A backslash joins words, as it does for the shell.
	read -a words <<<"$line"
	[[ $line == *[^\\][[:space:]] ]] && words+=("")
	mapfile -t answer < <("${words[0]/#\~/$HOME}" completion -- "${words[@]:1}" 2>/dev/null)

	COMPREPLY=()
	case ${answer[0]:-} in
	files) compopt -o default ;;
	dirs) compopt -o dirnames ;;
	words)
		# Bash replaces only the end of the word, from the last `=` or `:` on.
		local kept=$((${#words[-1]} - ${#typed})) candidate
		for candidate in "${answer[@]:1}"; do
			candidate=${candidate%%$'\t'*}
			COMPREPLY+=("${candidate:kept}")
		done
		;;
	esac
}

complete -F _carrel carrel
